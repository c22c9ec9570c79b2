#include "target/release.h"

#include "base/bytes.h"

#include <ctype.h>
#include <stdlib.h>

enum { FIRST_BRANCH = 100, LAST_BRANCH = 9999 };

/* Each CUDA release, the PTX version that it brought, and the driver that it came with. */
static const struct {
    unsigned cuda, ptx, driver;
} releases[] = {
    { 900, 600, 384 },  { 901, 601, 390 },  { 902, 602, 396 },  { 1000, 603, 410 }, { 1001, 604, 418 },
    { 1002, 605, 440 }, { 1100, 700, 450 }, { 1101, 701, 455 }, { 1102, 702, 460 }, { 1103, 703, 465 },
    { 1104, 704, 470 }, { 1105, 705, 495 }, { 1106, 706, 510 }, { 1107, 707, 515 }, { 1108, 708, 520 },
    { 1200, 800, 525 }, { 1201, 801, 530 }, { 1202, 802, 535 }, { 1203, 803, 545 }, { 1204, 804, 550 },
    { 1205, 805, 555 }, { 1206, 805, 560 }, { 1207, 806, 565 }, { 1208, 807, 570 }, { 1209, 808, 575 },
    { 1300, 900, 580 }, { 1301, 901, 590 }, { 1302, 902, 595 }, { 1303, 903, 610 }, { 1304, 904, 615 },
};

static bool read_version(const char *text, unsigned long *major, unsigned long *minor)
{
    char *end;
    *major = strtoul(text, &end, 10);
    *minor = 0;
    if (*end == '.' && isdigit((unsigned char)end[1]))
        *minor = strtoul(end + 1, &end, 10);
    if (*end == '.')
        end += strspn(end, ".0123456789");
    return *major != 0 && !end[strspn(end, " \t\r\n")];
}

bool offcut_rocm_parse(const char *text, unsigned *out)
{
    unsigned long major, minor;
    if (!read_version(text, &major, &minor) || major > 99 || minor > 99)
        return false;
    *out = OFFCUT_ROCM((unsigned)major, (unsigned)minor);
    return true;
}

bool offcut_driver_parse(const char *text, unsigned *out)
{
    unsigned long major, minor;
    text += strspn(text, " \t");
    if (!read_version(text + (*text == 'r' || *text == 'R'), &major, &minor) || major > LAST_BRANCH)
        return false;
    *out = major >= FIRST_BRANCH ? (unsigned)major : 0;
    for (size_t i = 0; i < OFFCUT_COUNT(releases); i++)
        if (releases[i].cuda / 100 == major && releases[i].cuda % 100 == minor)
            *out = releases[i].driver;
    return *out != 0;
}

unsigned offcut_driver_beyond_table(void)
{
    return releases[OFFCUT_COUNT(releases) - 1].driver + 1;
}

unsigned offcut_driver_for_toolkit(unsigned major)
{
    for (size_t i = 0; i < OFFCUT_COUNT(releases); i++)
        if (releases[i].cuda >= major * 100)
            return major * 100 < releases[0].cuda ? 0 : releases[i].driver;
    return offcut_driver_beyond_table();
}

unsigned offcut_driver_for_ptx(unsigned major, unsigned minor)
{
    unsigned version = major * 100 + minor;
    for (size_t i = 0; i < OFFCUT_COUNT(releases); i++)
        if (releases[i].ptx >= version)
            return version < releases[0].ptx ? 0 : releases[i].driver;
    return offcut_driver_beyond_table();
}
