{% macro run(routine) %}
    double w[{{ routine.work }}] = {0.0};
    for (int i = 0; i < {{ name|upper }}_INPUTS; i++) w[i] = inputs[i];
{% for function in routine.functions %}
    {{ function }}(w);
{% endfor %}
{% endmacro %}
{{ description.paragraphs()|c_comment }}

#include <math.h>

{% include "c/declarations.h" %}

{% for helper in helpers %}
static inline double {{ helper }}(double a, double b) { return a {{ "<" if helper == "lesser" else ">" }} b ? a : b; }
{% endfor %}

{% for table, numbers in tables %}
static const double {{ table }}[{{ numbers|length }}] = {
{% for row in rows(numbers) %}
    {{ row }},
{% endfor %}
};
{% endfor %}
{% for function, lines in code.functions.items() %}

static void {{ function }}(double *w)
{
{{ lines|join("\n") }}
}
{% endfor %}

static void predict_means(const double *inputs, double *mean)
{
{{ run(routines.mean) -}}
{{ "    " }}for (int i = 0; i < {{ name|upper }}_OUTPUTS; i++) mean[i] = w[{{ routines.mean.places.mean }} + i];
}

static void predict_with_sds(const double *inputs, double *mean, double *sd)
{
{% if "both" in routines %}
{{ run(routines.both) -}}
{{ "    " }}for (int i = 0; i < {{ name|upper }}_OUTPUTS; i++) mean[i] = w[{{ routines.both.places.mean }} + i];
    for (int i = 0; i < {{ name|upper }}_OUTPUTS; i++) sd[i] = w[{{ routines.both.places.sd }} + i];
{% else %}
    predict_means(inputs, mean);
    for (int i = 0; i < {{ name|upper }}_OUTPUTS; i++) sd[i] = NAN;
{% endif %}
}

void {{ name }}_predict(const double *inputs, double *mean, double *sd)
{
    if (sd) predict_with_sds(inputs, mean, sd);
    else predict_means(inputs, mean);
}

int {{ name }}_outside(const double *inputs)
{
{{ run(routines.outside) -}}
{{ "    " }}return w[{{ routines.outside.places.outside }}] != 0.0;
}
{% if "failure_probability" in routines %}

double {{ name }}_failure_probability(const double *inputs)
{
{{ run(routines.failure_probability) -}}
{{ "    " }}return w[{{ routines.failure_probability.places.failure_probability }}];
}
{% endif %}
{% if "output_failure_probability" in routines %}
{% set routine = routines.output_failure_probability %}

void {{ name }}_output_failure_probability(const double *inputs, double *chances)
{
{{ run(routine) -}}
{{ "    " }}for (int i = 0; i < {{ name|upper }}_OUTPUTS; i++) chances[i] = w[{{ routine.places.output_failure_probability }} + i];
}
{% endif %}
