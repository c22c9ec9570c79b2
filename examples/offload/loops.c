#include "loops.h"

#include <offcut/offload.h>

/* It becomes a device function, and stays usable on the host. */
static float mean(float a, float b, float c, float d)
{
    return 0.25f * (a + b + c + d);
}

/* No caller reads errno or the floating-point exception flags. The second mark says so, and lets a device run
 * it. */
OFFCUT_OFFLOAD OFFCUT_IGNORE_MATH_ERRORS void diffuse(int n, const float in[n][n], float out[n][n])
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            out[i][j] = mean(in[i - 1][j], in[i + 1][j], in[i][j - 1], in[i][j + 1]);
}

OFFCUT_OFFLOAD OFFCUT_IGNORE_MATH_ERRORS void multiply(int n, const float a[n][n], const float b[n][n],
                                                       float c[n][n])
{
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
    }
}
