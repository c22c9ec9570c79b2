/* Built three times: as it is, through offcut-extract, and with OpenMP's pragma in place of a comment. */
#include <math.h>
#include <offcut/offload.h>

/* The pull on each of n bodies along one axis: n * n interactions. */
OFFCUT_OFFLOAD OFFCUT_IGNORE_MATH_ERRORS void attract(int n, const double *x, const double *y, double *force)
{
    /* parallel */
    for (int i = 0; i < n; i++) {
        double sum = 0;
        for (int j = 0; j < n; j++) {
            double dx = x[j] - x[i], dy = y[j] - y[i], square = dx * dx + dy * dy + 0.01;
            sum += dx / (square * sqrt(square));
        }
        force[i] = sum;
    }
}

OFFCUT_OFFLOAD void add(int n, const double *x, const double *y, double *sum)
{
    for (int i = 0; i < n; i++)
        sum[i] = x[i] + y[i];
}
