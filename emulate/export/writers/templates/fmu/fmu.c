{% set fmi = "fmi%d" % version %}
{% set NAME = name|upper %}
{% set has_sd = "sd" in description.results %}
/* The functions of FMI {{ version }} around emulator.c. {{ description.signature }} */

#include <stdlib.h>
#include <string.h>

#include "{{ fmi }}Functions.h"
#include "emulator.h"

/* A value reference is a position in `values`: the inputs, the means, {{ "the sds, " if has_sd }}and the other results. */
enum {
    MEANS = {{ NAME }}_INPUTS,
    OUTSIDE = MEANS + {{ 2 if has_sd else 1 }} * {{ NAME }}_OUTPUTS,
    TIME = {{ variables|length }}
};

typedef struct {
    double values[TIME + 1];
    int is_current;
    void *environment;
{% if version == 2 %}
    fmi2CallbackLogger log;
    char name[128];
{% else %}
    fmi3LogMessageCallback log;
{% endif %}
} Unit;

static const double starts[{{ NAME }}_INPUTS] = { {{ description.inputs|map(attribute="start")|join(", ") }} };

static {{ fmi }}Status refuse(Unit *unit, const char *message)
{
{% if version == 2 %}
    if (unit && unit->log) unit->log(unit->environment, unit->name, fmi2Error, "logStatusError", "%s", message);
{% else %}
    if (unit && unit->log) unit->log(unit->environment, fmi3Error, "logStatusError", message);
{% endif %}
    return {{ fmi }}Error;
}

static {{ fmi }}Status reset(Unit *unit)
{
    memcpy(unit->values, starts, sizeof starts);
    unit->values[TIME] = 0.0;
    unit->is_current = 0;
    return {{ fmi }}OK;
}

static Unit *checked(Unit *unit, const char *token)
{
    if (token && strcmp(token, "{{ token }}") == 0) {
        reset(unit);
        return unit;
    }
    refuse(unit, "This binary does not belong to that model description.");
    free(unit);
    return NULL;
}

static {{ fmi }}Status set(Unit *unit, {{ fmi }}ValueReference reference, double value)
{
    if (reference >= {{ NAME }}_INPUTS) return refuse(unit, "Only an input can be set.");
    unit->is_current &= unit->values[reference] == value;
    unit->values[reference] = value;
    return {{ fmi }}OK;
}

static {{ fmi }}Status get(Unit *unit, {{ fmi }}ValueReference reference, double *value)
{
    double *values = unit->values;
    if (reference > TIME) return refuse(unit, "There is no variable with this value reference.");
    if (reference >= MEANS && reference < TIME && !unit->is_current) {
        {{ name }}_predict(values, values + MEANS, {{ "values + MEANS + %s_OUTPUTS" % NAME if has_sd else "NULL" }});
        values[OUTSIDE] = {{ name }}_outside(values);
{% if "failure_probability" in description.results %}
        values[OUTSIDE + 1] = {{ name }}_failure_probability(values);
{% endif %}
{% if "output_failure_probability" in description.results %}
        {{ name }}_output_failure_probability(values, values + OUTSIDE + 2);
{% endif %}
        if (values[OUTSIDE] != 0.0 && values[MEANS] != values[MEANS])
            return refuse(unit, "An input is not finite, or is not the position of a level that has runs.");
        unit->is_current = 1;
    }
    *value = values[reference];
    return {{ fmi }}OK;
}
{% for function in functions %}
{% set a = function.arguments %}
{% set is_ours = function.name[3:] in ("Real", "Integer", "Float64", "Int32") %}

{{ function.returns }} {{ fmi }}{{ function.name }}({{ function.parameters|join(", ") }})
{
{% if a %}
    (void){{ a|join(", (void)") }};
{% endif %}
{% if function.name == "GetVersion" %}
    return {{ fmi }}Version;
{% elif function.name == "GetTypesPlatform" %}
    return fmi2TypesPlatform;
{% elif function.name == "InstantiateScheduledExecution" %}
    return NULL;
{% elif function.name.startswith("Instantiate") %}
    Unit *unit = (Unit *)calloc(1, sizeof(Unit));
    if (!unit) return NULL;
{% if version == 2 %}
    if (functions) unit->log = functions->logger, unit->environment = functions->componentEnvironment;
    if (instanceName) strncpy(unit->name, instanceName, sizeof unit->name - 1);
    return checked(unit, fmuGUID);
{% else %}
    unit->log = logMessage, unit->environment = instanceEnvironment;
    return checked(unit, instantiationToken);
{% endif %}
{% elif function.name == "FreeInstance" %}
    free({{ a[0] }});
{% elif function.name == "Reset" %}
    return reset((Unit *){{ a[0] }});
{% elif is_ours and function.name.startswith("Set") %}
    for (size_t i = 0; i < {{ a[2] }}; i++)
        if (set((Unit *){{ a[0] }}, {{ a[1] }}[i], {{ a[3] }}[i]) != {{ fmi }}OK) return {{ fmi }}Error;
    return {{ fmi }}OK;
{% elif is_ours %}
    for (size_t i = 0; i < {{ a[2] }}; i++) {
        double number = 0.0;
        if (get((Unit *){{ a[0] }}, {{ a[1] }}[i], &number) != {{ fmi }}OK) return {{ fmi }}Error;
        {{ a[3] }}[i] = ({{ fmi }}{{ function.name[3:] }})number;
    }
    return {{ fmi }}OK;
{% elif function.name == "NewDiscreteStates" %}
    memset({{ a[1] }}, 0, sizeof *{{ a[1] }});
    return fmi2OK;
{% elif function.name in ("UpdateDiscreteStates", "CompletedIntegratorStep", "DoStep", "GetNumberOfEventIndicators", "GetNumberOfContinuousStates") %}
{% for parameter in function.parameters if "*" in parameter %}
    *{{ parameter.split("*")[1]|trim }} = 0;
{% endfor %}
{% if function.name == "DoStep" %}
    ((Unit *){{ a[0] }})->values[TIME] = currentCommunicationPoint + communicationStepSize;
{% if version == 3 %}
    *lastSuccessfulTime = currentCommunicationPoint + communicationStepSize;
{% endif %}
{% endif %}
    return {{ fmi }}OK;
{% elif function.name == "SetTime" or (function.name == "EnterInitializationMode" and version == 3) %}
    ((Unit *){{ a[0] }})->values[TIME] = {{ "time" if function.name == "SetTime" else "startTime" }};
    return {{ fmi }}OK;
{% elif function.has_nothing_to_do %}
    return {{ fmi }}OK;
{% elif function.name.endswith("Status") %}
    return fmi2Discard;
{% elif a[2:3] in (["nvr"], ["nValueReferences"]) %}
    return {{ a[2] }} ? refuse((Unit *){{ a[0] }}, "This FMU has no such variable.") : {{ fmi }}OK;
{% else %}
    return refuse((Unit *){{ a[0] }}, "This FMU does not offer {{ fmi }}{{ function.name }}.");
{% endif %}
}
{% endfor %}
