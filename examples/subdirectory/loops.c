#include <offcut/offload.h>

#include <stdio.h>

enum { COUNT = 1 << 16 };

OFFCUT_OFFLOAD OFFCUT_IGNORE_MATH_ERRORS static void square(int n, float *x)
{
    for (int i = 0; i < n; i++)
        x[i] = (float)i * (float)i;
}

int main(void)
{
    static float x[COUNT];
    square(COUNT, x);
    printf("%g on %s\n", x[12], offcut_last_device());
    return 0;
}
