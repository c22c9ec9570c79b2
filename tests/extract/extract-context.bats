#!/usr/bin/env bats
# What stands around a loop: declarations that come late, text that only gcc understands, and host code that shares
# registered buffers with it.
# needs: jq libclang pocl

load ../helpers/common
load ../helpers/runtime
load ../helpers/extract

setup() {
  extract_setup
  need jq
}

@test "a loop is declined if its call could not be compiled where it stands" {
  echo 'static int late = 4;' >late.h
  printf '%s\n' 'struct early { int k; };' 'static struct early early;' >early.h
  cat >order.c <<'END'
#include "early.h"
struct opaque;
static int field(const struct opaque *p), get_late(void), get_early(void);
void hidden(int n, int *a, const struct opaque *p)
{
    for (int i = 0; i < n; i++) /* the struct of 'p' is defined only after it */
        a[i] = field(p);
    for (int i = 0; i < n; i++) /* uses 'late', which is not visible here */
        a[i] = get_late();
    for (int i = 0; i < n; i++) /* loop offloaded */
        a[i] = get_early();
}
#include "late.h"
struct opaque { int k; void *user; };
static int field(const struct opaque *p) { return p->k; }
static int get_late(void) { return late; }
static int get_early(void) { return early.k; }
void inline alone(int n, int *a) /* is inline, but neither static nor extern */
{
    for (int i = 0; i < n; i++)
        a[i] = i;
}
static inline void own_label(int *a, const struct opaque *p)
{
    __label__ again;
again:
    for (int i = 0; i < p->k; i++) /* loop offloaded */
        (void)p->user, a[i]++;
    if (a[0] < 3 && (hidden(9, a, p), a[1]))
        goto again;
}
END
  offcut-extract -o out --auto order.c 2>remarks
  assert_remarks order.c
  grep -q offcut_held out/order.host.c
  cc -fsyntax-only -Wall -Werror -I "$ROOT/lib/include" -iquote . out/order.host.c
}

@test "code that gcc reads otherwise than clang is left alone" {
  cat >sides.c <<'END'
#if 5 <= __GNUC__
#define MIRRORED 1
#else
#define MIRRORED 2
#endif
#define VERSION (__GNUC__ * 100)
#if __has_builtin(__builtin_assume)
#define TESTED 1
#else
#define TESTED 2
#endif
#ifdef __clang__
struct pair { int x, y; };
float divisor;
#define RESTRICT __restrict
#else
struct pair { int y, x; };
int divisor;
#define RESTRICT
#endif
#if defined(__GNUC__) && __GNUC__
#define BOTH 1
#endif
void mirrored(int *a) /* uses 'MIRRORED', which depends */
{ for (int i = 0; i < 99; i++) a[i] = MIRRORED; }
void version(int *a) /* uses 'VERSION', which depends */
{ for (int i = 0; i < 99; i++) a[i] = VERSION; }
void tested(int *a) /* uses 'TESTED', which depends */
{ for (int i = 0; i < 99; i++) a[i] = TESTED; }
void global(int *a) /* uses 'divisor', which depends */
{ for (int i = 0; i < 99; i++) a[i] = 7 / divisor * 10; }
void layout(int *a, struct pair *p) /* has a parameter that depends */
{ for (int i = 0; i < 99; i++) a[i] = p[i].x; }
void alike(int *RESTRICT a, int x)
{
    for (int i = 0; i < 99; i++) /* loop offloaded */
        a[i] = BOTH + x;
}
END
  offcut-extract -o out --auto sides.c 2>remarks
  assert_remarks sides.c

  local loop='void f(int *a) { for (int i = 0; i < 99; i++) a[i] = a[i] + 1 > a[i]; }'
  printf '%s\n' '#pragma scalar_storage_order big-endian' "$loop" >order.c
  run -0 offcut-extract -o out --auto order.c
  [[ $output == *"not offloaded: it is in a file that uses scalar_storage_order" ]]
  printf '%s\n' '__attribute__((optimize("wrapv")))' "$loop" >wraps.c
  run -0 offcut-extract -o out --auto wraps.c
  [[ $output == *"not offloaded: it is in a file whose text has an option for signed overflow" ]]
}

@test "a field is not loaded early for a loop that has no iterations" {
  cat >empty.c <<'END'
#include "harness.h"
#include <offcut/offload.h>
struct box { int k; };
OFFCUT_OFFLOAD static void loops(int n, int one, const struct box *box, int *a)
{
    for (int i = 0; i < n % 4; i++)
        a[i] = box->k;
    for (int i = 0; i < n / 300 * 8; i++)
        a[i] = box->k;
    for (int i = 0; i < (n >> 9) * 8; i++)
        a[i] = box->k;
    for (int i = 0; i < (unsigned char)n; i++)
        a[i] = box->k;
    for (int i = 0; i < one; i++)
        for (int j = 0; j < 2 * i; j++)
            a[i] += box->k;
}
void cases(void)
{
    int *a = ints(99);
    loops(256, 1, (struct box *)(ints_at_edge(1) + 1), a);
    loops(1027, 9, &(struct box){ 5 }, a);
    SAME(a, 99);
}
END
  build_pair empty.c -O0
  matches_on host
  assert_trace '[(launches | length), fallbacks]' '[4,["empty","empty","empty","wrap-around","empty","wrap-around"]]'
}

@test "registered data stays coherent with plain variables, callbacks and threads that have ended" {
  need_pocl
  cat >shared.c <<'END'
#include "harness.h"
#include <offcut/offload.h>
#include <pthread.h>
static int a[64], step;
OFFCUT_OFFLOAD static void add(const int *k)
{
    for (int i = 0; i < 64; i++)
        a[i] += *k;
}
static void callback(void) { add(&step); }
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static void *worker(void *result)
{
    pthread_mutex_lock(&gate);
    add(&step);
    return result;
}
OFFCUT_OFFLOAD static void uses(int *seen)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t thread;
    step = 1;
    add(&step);
    step = 10;
    add(&step);
    seen[0] = a[0];
    pthread_once(&once, callback);
    seen[1] = a[0];
    pthread_mutex_lock(&gate);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_mutex_unlock(&gate);
    pthread_join(thread, NULL);
    seen[2] = a[0];
}
void cases(void)
{
    int seen[3];
    offcut_register(a, sizeof a);
    offcut_register(&step, sizeof step);
    uses(seen);
    SAME(seen, 3);
    offcut_unregister(a);
    offcut_unregister(&step);
}
END
  build_pair shared.c -O0
  matches_on opencl
}

@test "a marked function from a header or a macro sees a registered buffer as it is" {
  need_pocl
  cat >first.h <<'END'
static void step(void);
OFFCUT_OFFLOAD static int after_step(const int *p) { step(); return p[1]; }
static int through_header(const int *p) { return after_step(p); }
END
  cat >unchanged.c <<'END'
#include <offcut/offload.h>
#include <stdio.h>
#include "first.h"
#define READER(name) OFFCUT_OFFLOAD static int name(const int *p) { return p[1]; }
READER(from_macro)
static int a[100];
OFFCUT_OFFLOAD static void step(void) { for (int i = 0; i < 100; i++) a[i] += i; }
static int one(void) { return from_macro(a); }
static int two(void) { return through_header(a); }
int main(void)
{
    offcut_register(a, sizeof a);
    step();
    printf("%d ", one());
    printf("%d\n", two());
    return offcut_unregister(a);
}
END
  offcut-extract -q -o out unchanged.c
  extracted_cc -iquote . out/unchanged.host.c -o unchanged
  [[ $(OFFCUT_DEVICE=opencl ./unchanged) == '1 2' ]]
  assert_trace launches '["opencl","opencl"]'
}
