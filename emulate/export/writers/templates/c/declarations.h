#define {{ name|upper }}_INPUTS {{ description.inputs|length }}
#define {{ name|upper }}_OUTPUTS {{ description.outputs|length }}

#ifdef __cplusplus
extern "C" {
#endif

/* The functions take {{ name|upper }}_INPUTS numbers, in the order and units above. Any number of threads may call them at
 * once. Each call takes about {{ stack }} KiB of stack. Compile without -ffast-math, and link with -lm. */

/* Each output's mean and standard deviation, as {{ name|upper }}_OUTPUTS numbers each. With NULL for sd, the mean alone is
 * computed, which is quicker. An input that is not finite, or is no known level's position, gives NaN.{{ " This export holds no sd, so that is always NaN." if "both" not in routines }} */
void {{ name }}_predict(const double *inputs, double *mean, double *sd);

/* 1 if the point lies outside the runs, where the prediction is an extrapolation and its sd is untested. Otherwise 0. */
int {{ name }}_outside(const double *inputs);
{% if "failure_probability" in routines %}

/* The chance that the simulator would fail at the point, to judge by its failed runs. */
double {{ name }}_failure_probability(const double *inputs);
{% endif %}
{% if "output_failure_probability" in routines %}

/* For each output, the chance that a run would fail to give it. The function above gives that of lacking any. */
void {{ name }}_output_failure_probability(const double *inputs, double *chances);
{% endif %}

#ifdef __cplusplus
}
#endif
