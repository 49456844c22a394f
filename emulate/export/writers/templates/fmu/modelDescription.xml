<?xml version="1.0" encoding="UTF-8"?>
{% set inputs = description.inputs|length %}
{% set outputs = range(inputs, variables|length) %}
{% macro number(variable, value) %}{{ value|int if variable.is_whole else value }}{% endmacro %}
{% macro typed(variable) %}
{% if variable.unit and not variable.is_whole %} unit="{{ variable.unit }}"{% endif %}
{% if variable.start is not none %} start="{{ number(variable, variable.start) }}" min="{{ number(variable, variable.low) }}" max="{{ number(variable, variable.high) }}"{% endif %}
{% endmacro %}
{% macro common(variable, reference) -%}
name="{{ variable.name }}" valueReference="{{ reference }}" description="{{ variable.about }}" causality="{{ 'input' if reference < inputs else 'output' }}" variability="{{ 'discrete' if variable.is_whole else 'continuous' }}"
{%- endmacro %}
<fmiModelDescription fmiVersion="{{ version }}.0" modelName="{{ name }}" {{ "guid" if version == 2 else "instantiationToken" }}="{{ token }}"
    description="{{ description.opening()|join(' ')|printable }}"
    generationTool="{{ description.signature }}" variableNamingConvention="flat"{% if version == 2 %} numberOfEventIndicators="0"{% endif %}>
{% if version == 2 %}
  <ModelExchange modelIdentifier="{{ name }}" completedIntegratorStepNotNeeded="true" canNotUseMemoryManagementFunctions="true">
    <SourceFiles><File name="emulator.c"/><File name="fmu.c"/></SourceFiles>
  </ModelExchange>
  <CoSimulation modelIdentifier="{{ name }}" canHandleVariableCommunicationStepSize="true" canNotUseMemoryManagementFunctions="true">
    <SourceFiles><File name="emulator.c"/><File name="fmu.c"/></SourceFiles>
  </CoSimulation>
{% else %}
  <ModelExchange modelIdentifier="{{ name }}"/>
  <CoSimulation modelIdentifier="{{ name }}" canHandleVariableCommunicationStepSize="true"/>
{% endif %}
{% if units %}
  <UnitDefinitions>
{% for unit in units %}
    <Unit name="{{ unit }}"/>
{% endfor %}
  </UnitDefinitions>
{% endif %}
  <DefaultExperiment startTime="0" stopTime="1"/>
  <ModelVariables>
{% for variable in variables %}
{% if version == 2 %}
    <ScalarVariable {{ common(variable, loop.index0) }}><{{ "Integer" if variable.is_whole else "Real" }}{{ typed(variable) }}/></ScalarVariable>
{% else %}
    <{{ "Int32" if variable.is_whole else "Float64" }} {{ common(variable, loop.index0) }}{{ typed(variable) }}/>
{% endif %}
{% endfor %}
{% if version == 3 %}
    <Float64 name="{{ time }}" valueReference="{{ variables|length }}" causality="independent" variability="continuous"/>
{% endif %}
  </ModelVariables>
  <ModelStructure>
{% for kind in ("Output", "InitialUnknown") %}
{% if version == 2 %}
    <{{ kind }}s>
{% for reference in outputs %}
      <Unknown index="{{ reference + 1 }}"/>
{% endfor %}
    </{{ kind }}s>
{% else %}
{% for reference in outputs %}
    <{{ kind }} valueReference="{{ reference }}"/>
{% endfor %}
{% endif %}
{% endfor %}
  </ModelStructure>
</fmiModelDescription>
