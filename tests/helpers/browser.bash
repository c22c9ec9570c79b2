# shellcheck shell=bash
# Opens a page in chromium. Load after common.

# look_at PAGE: adds the script on standard input to the page, and writes the object `seen` that it makes to the file
# seen. The page must need no other file.
look_at() {
  need chromium
  run -1 grep -E '(src|href)="|https?:' "$1"
  {
    echo '<script>'
    cat
    echo 'document.body.textContent = "SEEN" + btoa(JSON.stringify(seen).replace(/[^ -~]/g, "")) + "END";</script>'
  } >>"$1"
  local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync "--user-data-dir=$PWD/profile")
  ((EUID != 0)) || flags+=(--no-sandbox)
  chromium "${flags[@]}" --dump-dom "file://$PWD/$1" 2>/dev/null | sed -n 's/.*SEEN\(.*\)END.*/\1/p' | base64 -d >seen
  cat seen
  [[ -s seen ]]
}
