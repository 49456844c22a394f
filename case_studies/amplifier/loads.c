/* How the production design copes with other loads, from the exported emulator alone. */

#include <stdio.h>

#include "amplifier.h"

/* The order that the opening comment of amplifier.h gives. */
enum { W1, W3, W6, W7, IB, CC, RZ, CL };
enum { POWER, GAIN, UGF, PM };

int main(void)
{
    double inputs[AMPLIFIER_INPUTS] = {[W1] = 20, [W3] = 16, [W6] = 170, [W7] = 55, [IB] = 22, [CC] = 1.9, [RZ] = 1900};
    double mean[AMPLIFIER_OUTPUTS], sd[AMPLIFIER_OUTPUTS];

    printf("  CL     pm  pm_sd  outside\n");
    for (int load = 6; load <= 18; load += 4) {
        inputs[CL] = load;
        amplifier_predict(inputs, mean, sd);
        printf("%4d %6.2f %6.2f %8d\n", load, mean[PM], sd[PM], amplifier_outside(inputs));
    }
    return 0;
}
