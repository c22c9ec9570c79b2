#!/usr/bin/env bats
# The shared cache on S3, against one MinIO server on loopback. The program curl prepares and inspects its buckets.
# needs: curl jq libcurl llvm minio python3
# shellcheck disable=SC2030,SC2031  # each test has its own variables

load ../helpers/common
load ../helpers/format
load ../helpers/launcher
load ../helpers/farm

KEY=KEYOFTHETESTS SECRET='s3cr3t/with:odd+signs' REGION=eu-west-3

# MinIO gets none of our variables, and its check for updates, its reports to the maker and its console are off.
setup_file() {
  command -v minio >/dev/null && command -v curl >/dev/null || return 0
  cd "$BATS_FILE_TMPDIR" || return
  mkdir data
  MINIO_PORT=$(free_port)
  env -i "HOME=$PWD" MINIO_UPDATE=off MINIO_CALLHOME_ENABLE=off MINIO_BROWSER=off "MINIO_SITE_REGION=$REGION" \
    "MINIO_ROOT_USER=$KEY" "MINIO_ROOT_PASSWORD=$SECRET" "$(command -v minio)" server --quiet \
    --address "127.0.0.1:$MINIO_PORT" data >minio.log 2>&1 3>&- &
  export MINIO=$! MINIO_PORT
  wait_until s3 / -o buckets 2>>minio.log
}

teardown_file() {
  [[ -z ${MINIO:-} ]] || kill -KILL "$MINIO"
}

# s3 PATH [CURL_OPTION...]: a request as the server's owner.
s3() {
  curl -fsS --noproxy '*' --aws-sigv4 "aws:amz:$REGION:s3" -u "$KEY:$SECRET" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
    "http://127.0.0.1:$MINIO_PORT$1" "${@:2}"
}

setup() {
  farm_setup
  need minio curl
  uses libcurl
  pkg-config --exists libcurl || skip "libcurl's headers are not installed"
  unset "${!AWS_@}"
  BUCKET=bucket-$BATS_TEST_NUMBER
  s3 "/$BUCKET" -X PUT
  export OFFCUT_REMOTE_CACHE=s3://$BUCKET/ci/offcut OFFCUT_REMOTE_TIMEOUT=60000 AWS_ENDPOINT_URL=http://127.0.0.1:$MINIO_PORT \
    AWS_ACCESS_KEY_ID=$KEY AWS_SECRET_ACCESS_KEY=$SECRET AWS_REGION=$REGION
  make_it_small
}

teardown() {
  [[ -z ${MINIO:-} ]] || kill -CONT "$MINIO"
  stop_servers
}

# element NAME: prints the text of each in the XML on standard input.
element() {
  grep -oP "<$1>\K[^<]+"
}

stored() {
  s3 "/$BUCKET" | element Key
}

# use_session ACTION: switches to temporary credentials that allow only that.
use_session() {
  curl -fsS --noproxy '*' --aws-sigv4 "aws:amz:$REGION:sts" -u "$KEY:$SECRET" "$AWS_ENDPOINT_URL/" -o session.xml \
    -d 'Action=AssumeRole&Version=2011-06-15' --data-urlencode "Policy=$(jq -nc --arg action "$1" \
    '{Version: "2012-10-17", Statement: [{Effect: "Allow", Action: [$action], Resource: ["arn:aws:s3:::*"]}]}')"
  AWS_ACCESS_KEY_ID=$(element AccessKeyId <session.xml)
  AWS_SECRET_ACCESS_KEY=$(element SecretAccessKey <session.xml)
  AWS_SESSION_TOKEN=$(element SessionToken <session.xml)
  export AWS_SESSION_TOKEN
}

# doctor_says CONDITION: as in remote.bats.
doctor_says() {
  run -1 offcut --doctor --json false
  jq -e ".remote_cache | $1" <<<"$output"
}

@test "a bucket is filled under its prefix, gives hits, and has its damaged entries replaced" {
  alone build
  mv plain.o alone.o
  build
  assert_split '.remote_writes > 0 and .remote_failures == 0 and .remote_problem == null'
  stored >keys
  assert_same_text keys <(grep -xE 'ci/offcut/[0-9a-f]{2}/[0-9a-f]{62}' keys)
  forget
  AWS_REGION='' AWS_DEFAULT_REGION=$REGION AWS_ENDPOINT_URL_S3=http://127.0.0.1:$MINIO_PORT/ \
    AWS_ENDPOINT_URL=http://127.0.0.1:$(free_port) OFFCUT_REMOTE_TOKEN=not-for-s3 build
  assert_split '.parts_compiled == 0 and .remote_hits > 0 and .remote_problem == null'
  cmp alone.o plain.o

  while read -r key; do
    s3 "/$BUCKET/$key" -X PUT -d damaged
  done <keys
  forget
  build
  assert_split '.remote_damaged > 0 and .parts_compiled == 1'
  forget
  build
  assert_split '.remote_damaged == 0 and .parts_compiled == 0'
  doctor_says '.reachable and .writable and .problem == null'
}

@test "an entry of some megabytes goes both ways" {
  python3 -c 'import random
print("__device__ char table[] = \"%s\";" % random.Random(1).randbytes(1200000).hex())' >>plain.hip
  build
  assert_split '.remote_writes > 0 and .remote_problem == null'
  (($(s3 "/$BUCKET" | element Size | sort -n | tail -n 1) > 1 << 20))
  forget
  build
  assert_split '.parts_compiled == 0 and .remote_problem == null'
}

@test "temporary credentials work, and a reader's get hits but cannot write" {
  use_session 's3:*'
  build
  assert_split '.remote_writes > 0 and .remote_problem == null'
  use_session s3:GetObject
  forget
  build
  assert_split '.parts_compiled == 0'
  doctor_says '.reachable and (.writable | not) and .problem == "write: this key may not write there (AccessDenied)"'
  AWS_SESSION_TOKEN=x$AWS_SESSION_TOKEN doctor_says '(.reachable | not) and (.problem | test("refuses AWS_SESSION_TOKEN"))'
}

@test "without a key, a public bucket gives hits" {
  build
  unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
  doctor_says '.problem == "write: AWS_ACCESS_KEY_ID is not set (AccessDenied)"'
  s3 "/$BUCKET?policy=" -X PUT -d "$(jq -nc --arg all "arn:aws:s3:::$BUCKET/*" \
    '{Version: "2012-10-17", Statement: [{Effect: "Allow", Principal: "*", Action: ["s3:GetObject"], Resource: [$all]}]}')"
  forget
  OFFCUT_REMOTE_READ_ONLY=1 build
  assert_split '.parts_compiled == 0 and .remote_problem == null'
}

@test "a wrong key, bucket, region or server is named, and the build goes on" {
  alone build
  mv plain.o alone.o
  local setting
  local -A causes=([AWS_ACCESS_KEY_ID=OTHER]='does not know AWS_ACCESS_KEY_ID'
    [AWS_SECRET_ACCESS_KEY=other]='AWS_SECRET_ACCESS_KEY does not fit'
    [AWS_SECRET_ACCESS_KEY=]='AWS_SECRET_ACCESS_KEY is not'
    [AWS_SESSION_TOKEN=$'a\nX-Header: 1']='AWS_SESSION_TOKEN is not one word'
    [OFFCUT_REMOTE_CACHE=s3://absent]='the bucket does not exist'
    [AWS_REGION=us-west-2]="set AWS_REGION to $REGION"
    [AWS_REGION=a.b/]='AWS_REGION is not the name of a region'
    [AWS_ENDPOINT_URL_S3=127.0.0.1]='AWS_ENDPOINT_URL_S3 is not an http'
    [AWS_ENDPOINT_URL=http://127.0.0.1:$(free_port)]=connect)
  for setting in "${!causes[@]}"; do
    forget
    (
      export "${setting?}"
      run -0 build
      [[ -z $output ]]
      assert_split ".remote_failures > 0 and .remote_writes == 0 and (.remote_problem | test(\"${causes[$setting]}\"))"
      doctor_says "(.reachable | not) and (.problem | test(\"${causes[$setting]}\"))"
    )
    cmp alone.o plain.o
  done
}

@test "a server that hangs costs its time-out once" {
  kill -STOP "$MINIO"
  OFFCUT_REMOTE_TIMEOUT=200 build
  assert_split '.remote_problem == "look-up: timed out"'
  build -O1
  assert_split '.remote_problem == "not used: it timed out in an earlier command"'
}

@test "credentials reach no file, message, compiler or runner, wherever the bucket is named" {
  use_session 's3:*'
  printf '%s\n' "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" "$AWS_SESSION_TOKEN" >secrets
  mkdir seen
  printf '#!/bin/sh\nenv >>"%s/seen/jobs"\nexec "%s" "$@"\n' "$PWD" "${CC[0]}" >job
  local compiler=${CC[0]}
  wrap_jobs "$PWD/job"
  export OFFCUT_PARTS=2 OFFCUT_TRACE=$PWD/seen/trace OFFCUT_RUNNER="sh -c 'env >>$PWD/seen/runner; exec \"\$@\"' sh"
  echo "remote_cache = $OFFCUT_REMOTE_CACHE/other" >offcut.conf
  for config in off offcut.conf; do
    forget
    {
      OFFCUT_CONFIG=$config build
      OFFCUT_CONFIG=$config offcut "$compiler" "${CC[@]:1}" --offload-arch="$ARCH" -O2 -c plain.hip
      assert_split '.remote_writes > 0 and .runner_parts > 0'
      OFFCUT_CONFIG=$config offcut env
      OFFCUT_CONFIG=$config offcut --show-config
      OFFCUT_CONFIG=$config offcut --show-config --json
      OFFCUT_CONFIG=$config AWS_REGION=wrong offcut --doctor false || true
    } >>seen/output 2>&1
    unset OFFCUT_REMOTE_CACHE
  done
  grep -q ^PATH= seen/jobs
  grep -q ^PATH= seen/runner
  run -1 grep -rFf secrets seen report.jsonl cache
  # With no bucket they are some other program's.
  offcut env | grep -Fx "AWS_SECRET_ACCESS_KEY=$AWS_SECRET_ACCESS_KEY"
}

@test "credentials go past any proxy to this machine, and to no server that is not S3" {
  local port
  port=$(free_port)
  start_server "$port" python3 -c 'import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, self.headers, flush=True)
        self.send_error(500)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()' "$port"
  no_proxy='' NO_PROXY='' http_proxy=http://127.0.0.1:$port doctor_says .writable
  OFFCUT_REMOTE_CACHE=http://127.0.0.1:$port/plain AWS_SESSION_TOKEN=t0ken doctor_says '.problem | test("500")'
  grep -q ^/plain/ servers.log
  run -1 grep -iE "$BUCKET|$KEY|t0ken|authorization" servers.log
}

# The hosts here are never contacted: --show-config only reads the settings.
@test "the server follows from the variables, and credentials are refused for plain HTTP off this machine" {
  stands_for() {
    OFFCUT_REMOTE_CACHE=$1 offcut --show-config --json | jq -e --arg url "$2" '.s3.url == $url'
  }
  AWS_ENDPOINT_URL='' stands_for s3://ours/a/b "https://ours.s3.$REGION.amazonaws.com/a/b"
  AWS_ENDPOINT_URL='' AWS_REGION='' stands_for s3://our.cache https://s3.us-east-1.amazonaws.com/our.cache
  AWS_ENDPOINT_URL='' AWS_REGION=cn-north-1 stands_for s3://ours https://ours.s3.cn-north-1.amazonaws.com.cn
  for location in s3:// s3:///a s3://a//b s3://a/../b s3://me@cache.invalid s3://cache.invalid:80 's3://a#' 's3://a/b c'; do
    OFFCUT_REMOTE_CACHE=$location run -2 offcut --show-config
    [[ $output == *s3://BUCKET/PREFIX* ]]
  done

  export AWS_ENDPOINT_URL=http://cache.invalid:9000
  run -2 offcut --show-config
  [[ $output == *"AWS credentials"*"AWS_ENDPOINT_URL starts"*"add cache.invalid to"* ]]
  OFFCUT_REMOTE_INSECURE_HOSTS=cache.invalid stands_for s3://ours http://cache.invalid:9000/ours
  AWS_ACCESS_KEY_ID='' AWS_SECRET_ACCESS_KEY='' stands_for s3://ours http://cache.invalid:9000/ours
}

@test "a project's file can name no bucket unless it is trusted, and never a server for the credentials" {
  unset OFFCUT_REMOTE_CACHE OFFCUT_CONFIG
  : >system.conf
  export XDG_CONFIG_HOME=$PWD OFFCUT_SYSTEM_CONFIG=$PWD/system.conf
  echo 'remote_cache = s3://cache.invalid/theirs' >.offcut.conf
  offcut --show-config --json | jq -e '.s3 == null'
  export OFFCUT_TRUSTED_PROJECTS=$PWD
  offcut --show-config --json | jq -e '.s3.url == env.AWS_ENDPOINT_URL + "/cache.invalid/theirs"'
  echo 'AWS_ENDPOINT_URL = https://cache.invalid' >>.offcut.conf
  run -2 offcut --show-config
  [[ $output == *"is not a setting"* ]]
}
