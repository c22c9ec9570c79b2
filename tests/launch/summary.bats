#!/usr/bin/env bats
# offcut --summary, what the report records for it, and --zero-stats.
# needs: chromium jq llvm python3
# shellcheck disable=SC2154,SC2016  # bats sets stderr; the dollars in quotes are jq's
load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/browser

setup() {
  launcher_setup
  echo '#define FACTOR 3' >factor.h
  cat >one.hip <<'END'
#include <hip/hip_runtime.h>
#include "factor.h"
template <int N> __global__ void work(float *p) {
#pragma unroll
  for (int i = 0; i < N; i++) p[i] = p[i + 1] * p[i + 2] + FACTOR;
}
template __global__ void work<1>(float *);
template __global__ void work<600>(float *);
END
  sed 's/work/other/; s/600/2/' one.hip >two.hip
}

# assert_summary CONDITION [REPORT]: in the condition, $lines are those of the launcher's report.
assert_summary() {
  offcut --summary --json "${2:-$OFFCUT_REPORT}" >summary.json
  touch "$OFFCUT_REPORT"
  jq -e --slurpfile lines "$OFFCUT_REPORT" "def near(\$x): (. - \$x | fabs) <= 0.001 + \$x / 1000; $1" summary.json \
    >/dev/null && return
  cat summary.json >&2
  return 1
}

# advice ID: prints what the summary says to type for it.
advice() {
  offcut --summary --json "$OFFCUT_REPORT" | jq -er --arg id "$1" '.advice[] | select(.id == $id).command'
}

# lines COUNT FILTER: writes a report of that many changed copies of the latest line. $n counts from 0.
lines() {
  [[ -e true.json ]] || tail -n 1 "$OFFCUT_REPORT" >true.json
  jq -c "range($1) as \$n | .started_ms += 20000 * \$n | .seconds = 10 | .cpu_seconds = 10 | .processors = 1 |
    .miss = \"\(.source) has changed\" | .cpu_seconds_by_kind = {device_back_end: 10} | $2" true.json >"$OFFCUT_REPORT"
}

@test "a line's kinds of step add up to its CPU time, and each has the programs that the trace shows" {
  local before
  before=$(date +%s%3N)
  OFFCUT_TRACE=$PWD/trace.json OFFCUT_PARTS=2 split -O2 -c one.hip
  assert_report ".started_ms >= $before and .started_ms + 1000 * .seconds <= $(date +%s%3N) + 1 and .processors <= $(nproc)"
  assert_report '([.cpu_seconds_by_kind[]] | add) - .cpu_seconds | fabs < 0.01'
  jq -e --slurpfile line "$OFFCUT_REPORT" '. as $events | $line[0].cpu_seconds_by_kind as $kinds |
    {device_front_end: "gfx90a front end", device_back_end: "gfx90a (part|assemble)", link: "gfx90a link",
      host_front_end: "host front end", host_back_end: "host back end"} | to_entries | all(.value as $names |
    ([$events[] | select(.name | test($names)).args.cpu_seconds] | add) - $kinds[.key] | fabs < 0.001)' trace.json
}

@test "a kernel's time is measured if it has a part to itself, and else is a share of the part's" {
  OFFCUT_PARTS=2 split -O2 -c one.hip
  assert_report '(.slowest_kernels | length == 2 and all(.measured and .architecture == "gfx90a")) and
    .slowest_kernels[0].cpu_seconds == .bottleneck.seconds'
  OFFCUT_PARTS=1 split -O2 -c one.hip --offload-arch=gfx1030
  assert_report '(.slowest_kernels | length == 2 and all(.measured | not) and .[0].name == "_Z4workILi600EEvPf") and
    ([.slowest_kernels[].cpu_seconds] | add) < .cpu_seconds_by_kind.device_back_end and
    (.architectures_split | sort) == ["gfx1030", "gfx90a"]'
  sed -i 1d "$OFFCUT_REPORT"
  offcut --summary "$OFFCUT_REPORT" >screen
  grep -E '^ +~[0-9.]+ m?s  work<600>\(float\*\)  in one.hip$' screen
  grep '~ is not measured' screen
}

@test "a hit saves what the compile took, also on another machine, and a reused part what that took" {
  mkdir shared
  export OFFCUT_PARTS=2 OFFCUT_REMOTE_CACHE=$PWD/shared OFFCUT_REMOTE_TIMEOUT=60000
  split -O2 -c one.hip
  split -O2 -c one.hip
  OFFCUT_CACHE_DIR=$PWD/elsewhere split -O2 -c one.hip
  echo 'int host_only;' >>one.hip
  split -O2 -c one.hip
  assert_summary '$lines[0] as $cold | $cold.cpu_seconds_by_kind as $kinds | $lines[1].saved_cpu_seconds as $saved |
    $cold.saved_cpu_seconds == 0 and $saved < $cold.cpu_seconds and $lines[2].saved_cpu_seconds == $saved and
    $saved > $kinds.device_front_end + $kinds.device_back_end + $kinds.host_front_end + $kinds.host_back_end and
    $lines[3].saved_cpu_seconds >= ([$cold.slowest_kernels[].cpu_seconds] | add) - 0.001 and
    $lines[3].saved_cpu_seconds < $saved - $kinds.device_front_end and $lines[3].slowest_kernels == [] and
    (.cache.saved_cpu_seconds | near([$lines[].saved_cpu_seconds] | add)) and .cache.parts_cached == 6'
}

@test "the summary of a build has its totals and causes, on one screen, and what it says to type works" {
  split -O2 -c one.hip
  split -O2 -c two.hip
  split -O2 -c two.hip
  echo '#define FACTOR 5' >factor.h
  split -O2 -c one.hip
  split -O2 -c two.hip
  split -O2 -c two.hip -DLEVEL=1
  OFFCUT_STRICT=0 offcut "${CC[@]}" --offload-arch=gfx90a -c two.hip -MJ two.json
  offcut "${CC[0]}" --version
  assert_summary '.results == {hit: 1, miss: 5, errors: 0, fallback: 1, "passed-through": 1, interrupted: 0} and
    (.cpu_seconds | near([$lines[].cpu_seconds] | add)) and .most_at_once == 1 and .untimed_commands == 2 and
    (.wall_seconds - ([$lines[].seconds] | add) | fabs < 0.02) and
    (.kinds | all(.kind as $kind | .cpu_seconds | near([$lines[].cpu_seconds_by_kind[$kind]] | add))) and
    (.misses | map({(.cause | ltrimstr("./")): .count}) | add) == {"the source has not been compiled before": 2,
      "factor.h has changed": 2, "the option -DLEVEL is new": 1} and
    (.fallbacks | length == 1 and .[0].reason == "extra-output" and (.[0].example | contains("-MJ"))) and
    (.commands | map(.cpu_seconds == null)) == [false, false, false, false, false, false, true, true] and
    (.kernels | map(.name) | sort) == (["other<1>", "other<2>", "work<1>", "work<600>"] | map("void \(.)(float*)"))'
  [[ $(bash -c "$(advice header)") == $'one.hip\ntwo.hip' ]]
  [[ $(advice fallback) == *OFFCUT_STRICT=1 ]]
  offcut --summary "$OFFCUT_REPORT" | tee screen
  (($(wc -l <screen) <= 48))
  grep '^8 commands: 1 cache hit, 5 misses, 1 fallback, 1 without device code$' screen
  grep 'ran 2 commands, and that time is not measured' screen
  grep -E '^ +2  (\./)?factor.h has changed' screen
}

@test "following the advice on a cache that is off, too small or in another checkout gives hits" {
  OFFCUT_CACHE=off split -c two.hip
  [[ $(advice cache-off) == 'export OFFCUT_CACHE=on' ]]
  local place flag
  echo 'const char *place = __FILE__;' >>two.hip
  for place in a b; do
    mkdir $place && cp two.hip factor.h $place
    (cd $place && split -c "$PWD/two.hip")
  done
  flag=$(advice prefix-map)
  for place in a b; do
    (cd $place && eval "split -c \"\$PWD/two.hip\" $flag")
  done
  assert_report '.miss == null'
  lines 1 '.miss = "the result has left the cache"'
  [[ $(advice cache-size) == 'export OFFCUT_CACHE_SIZE=10G' ]]
}

@test "each piece of advice comes only with its cause, and the weightiest comes first" {
  split -O2 -c two.hip
  lines 4 .
  assert_summary '.advice == []'
  local id filter command
  while IFS='#' read -r id filter command; do
    lines 4 "$filter"
    assert_summary "[.advice[].id] == [\"$id\"]"
    [[ $(advice "$id") == *"$command"* ]]
  done <<'END'
option#.miss = "the option -DREVISION=\($n) has changed"#'the option -DREVISION'
uncacheable#.uncacheable = "it uses __TIME__" | .miss = .uncacheable#.uncacheable
shared-cache#.miss = "\(.source) has not been compiled for gfx90a before"#OFFCUT_REMOTE_CACHE=
farm-failure#.remote_failures = 1 | .remote_problem = "refused"#offcut --doctor
whole-module#.whole = "device code is compiled with -fsanitize=address" | .cpu_seconds_by_kind = {device_whole: 10}#-Xarch_host
bottleneck#.bottleneck += {severe: true, seconds: 9}#.bottleneck
parsing#.cpu_seconds_by_kind = {device_front_end: 8, device_back_end: 2}#-ftime-trace
architectures#.architectures_split = ["compute_80", "compute_90"]#-arch=sm_80
one-job#.processors = 8 | .job_source = "fixed" | .most_jobs = 1#OFFCUT_JOBS=auto
one-command#.processors = 8 | .job_source = "slots"#make -j8
memory#.jobs_restarted = 1#OFFCUT_JOB_MEMORY=
verify#.cpu_seconds_by_kind.verify = 5#OFFCUT_VERIFY=off
END
  lines 4 '.processors = 8 | .job_source = "slots" | .started_ms -= 19000 * $n'
  assert_summary '.advice == [] and .most_at_once == 4 and (.wall_seconds | near(13))'
  lines 200 '.miss = ["a.h has changed", "a.h has changed", "the cache is off"][$n % 3] | .jobs_restarted = 1 - ([$n, 1] | min)'
  assert_summary '[.advice[].id] == ["header", "cache-off"]'
}

@test "of many kernels the slowest are kept, and files and kernels are named by what tells them apart" {
  split -O2 -c two.hip
  lines 1500 '.source = "/src/\($n % 2)/deep/\($n / 2 | floor).hip" | .slowest_kernels = [range(2) as $k |
    {name: "_ZN3lib4sortINS_47a_policy_that_all_of_these_kernels_share_in_fullES1_Li\(2 * $n + $k)EEEvv",
      cpu_seconds: ((2 * $n + $k) * 7 % 3000 + 1), measured: true}]'
  assert_summary '[.kernels[].cpu_seconds] == [range(3000; 2000; -1)] and .commands[3].short_file == "1/deep/1.hip" and
    (.kernels | all(.name as $name | .short_name | length < 80 and endswith($name | capture("(?<n> [0-9]+>)").n)))'
}

@test "a report of the first release is summarised, with no figure that it does not have" {
  assert_summary '.results == {hit: 1, miss: 1, errors: 1, fallback: 1, "passed-through": 1, interrupted: 0} and
    .unrecorded_commands == 5 and .wall_seconds == null and .cache.saved_cpu_seconds == null and .kernels == [] and
    [.kinds[].kind] == ["unrecorded"] and .cache.parts_cached == 2 and .misses[0].cause == "the cause was not recorded"' \
    "$FIXTURES/first-report.jsonl"
  offcut --summary "$FIXTURES/first-report.jsonl" >screen
  grep 'An older Offcut wrote 5 lines' screen
  grep -A 1 'Slowest files' screen | grep -E '(plain|broken).hip'
  run -1 grep -E 'saved|kind of step|Slowest kernels' screen
}

@test "a report as editors save it gives the same summary, and a damaged one is named" {
  cp "$FIXTURES/first-report.jsonl" r
  offcut --summary r >clean
  { printf '\xef\xbb\xbf' && sed 's/$/\r\n/' "$FIXTURES/first-report.jsonl" | head -c -3; } >r
  offcut --summary r | diff - clean
  { cat "$FIXTURES/first-report.jsonl" && head -c 99 "$FIXTURES/first-report.jsonl"; } >r
  offcut --summary r 2>warning | diff - clean
  grep 'warning: r:6: the last line is cut short' warning
  cat "$FIXTURES/first-report.jsonl" >>r
  iconv -t UTF-16 "$FIXTURES/first-report.jsonl" >wide
  printf '[\n{"name":"process_name"}\n]\n' >trace
  echo '{}' >other
  touch empty
  local file cause
  while read -r file cause; do
    run -2 --separate-stderr offcut --summary --html page.html "$file"
    [[ $stderr == "offcut: error: $file:"*"$cause"* && ! -e page.html ]]
  done <<'END'
r 6: not a line that OFFCUT_REPORT has written: its JSON is damaged
wide UTF-16
trace not a JSON object
other no "result"
empty no commands
absent No such file
END
  jq -c '(.. | numbers) = -1e300, (.. | numbers) = 1e300, map_values([{}]) + {result: "?"}' "$FIXTURES/first-report.jsonl" >odd
  assert_summary '.cpu_seconds == 0 and (.commands | length) == 15' odd
  offcut --summary odd
}

@test "wrong calls end with status 2, and a page never replaces a report" {
  cp "$FIXTURES/first-report.jsonl" r
  local call
  for call in --summary '--summary r r' '--summary --html r' '--summary --html r r' '--summary --json --html page r' \
    '--stats --html page' '--summary --stats r' '--zero-stats r'; do
    # shellcheck disable=SC2086  # several words
    run -2 --separate-stderr offcut $call
    [[ $stderr == "offcut: error: "* && ! -e page ]]
  done
  cmp r "$FIXTURES/first-report.jsonl"
  run -1 offcut --summary --html absent/page r
}

@test "in a browser, the page has a timeline and tables that sort, and users' text stays text" {
  split -O2 -c two.hip
  export NAME=$'</script><img src=x onerror=alert(1)> \'$(touch ran)\' \e[31m'
  lines 30 '.source = "\($n) \(env.NAME).hip" | .miss = "\(env.NAME) has changed" | .cpu_seconds = $n + 1 |
    .started_ms -= 15000 * $n | .slowest_kernels[].name |= sub("Pf$"; "PfPKN3lib40a_parameter_that_makes_the_name_too_longE")'
  [[ $(bash -c "$(advice header)" | wc -l) == 30 && ! -e ran ]]
  offcut --summary "$OFFCUT_REPORT" >screen
  run -1 grep $'\e' screen
  offcut --summary --html page.html "$OFFCUT_REPORT"
  offcut --summary --html - "$OFFCUT_REPORT" | cmp - page.html
  look_at page.html <<'END'
const first = id => document.querySelector(`#${id} td`), rows = id => document.querySelector(`#${id} tbody`).rows.length;
const point = (type, x, y) => timeline.dispatchEvent(new PointerEvent(type, { pointerId: 1,
  clientX: timeline.getBoundingClientRect().x + x * timeline.clientWidth, clientY: timeline.getBoundingClientRect().y + y }));
const seen = { images: document.images.length, rows: rows("files"), slowest: first("files").textContent, advice: advice.textContent,
  painted: timeline.getContext("2d").getImageData(3, 3, 1, 1).data[3], short: first("kernels").textContent };
[...document.querySelectorAll("#files th button")].find(button => button.textContent === "CPU time").click();
seen.fastest = first("files").textContent;
first("kernels").firstChild.click(), seen.full = first("kernels").textContent;
point("pointermove", 0.98, 30), seen.pointed = pointed.textContent;
point("pointerup", 0.98, 30), seen.found = rows("files");
point("pointerdown", 0, 3), point("pointerup", 0.05, 3), point("pointermove", 0.98, 30), seen.zoomed = pointed.textContent;
END
  jq -e '.images == 0 and .rows == 20 and (.slowest | contains("script><img")) and .fastest != .slowest and
    (.slowest | startswith("29 <")) and (.fastest | startswith("0 <")) and .painted == 255 and (.advice | contains("<img")) and
    (.short | test("^other<[12]>$")) and (.full | endswith("too_long const*)")) and
    (.pointed | startswith("29 </script>")) and .found == 1 and (.zoomed | startswith("1 </script>"))' seen
}

@test "--zero-stats zeroes the counters, and keeps the entries" {
  offcut --zero-stats
  [[ ! -e $OFFCUT_CACHE_DIR ]]
  split -c two.hip
  offcut --stats --json | jq -e '.commands_split == 1 and .step_misses > 0'
  offcut --zero-stats
  offcut --stats --json | jq -e '.cache_entries > 0 and ([del(.cache_bytes, .cache_limit, .cache_entries) | .. | numbers] | add) == 0'
  split -c two.hip
  offcut --stats --json | jq -e '.commands_split == 1 and .step_misses == 0 and .step_hits > 0'
  OFFCUT_CACHE_DIR=$PWD/two.hip run -1 offcut --zero-stats
  [[ $output == *two.hip* ]]
}
