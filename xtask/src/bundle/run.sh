#!/bin/sh
# Tests this machine's GPU drivers, and leaves one report to send to hal's authors.
#
# Usage: run.sh [FOLDER]. It writes FOLDER/report.txt, or results/report.txt without a FOLDER.
# Exit status: 0 all passed; 1 a step failed, crashed or hung; 2 it could not start; 3 none failed, but
# time ran out, it was interrupted, or there is no driver.
#
#   HAL_REPORT_SECONDS       the time for all steps (450)
#   HAL_REPORT_HANG_SECONDS  the time for one program or one conformance case (30)
#   HAL_REPORT_CASES         run only the conformance cases with this in their name
#
# It uses a POSIX shell and coreutils, and nothing else.

total_seconds=${HAL_REPORT_SECONDS:-450}
hang_seconds=${HAL_REPORT_HANG_SECONDS:-30}
cases=${HAL_REPORT_CASES:-}
folder=${1:-results}

refuse() {
    echo "run.sh: $1" >&2
    exit 2
}

case $folder in -*) refuse "usage: run.sh [FOLDER]" ;; esac
for seconds in "$total_seconds" "$hang_seconds"; do
    case $seconds in
    0* | *[!0-9]*) refuse "HAL_REPORT_SECONDS and HAL_REPORT_HANG_SECONDS take a positive whole number" ;;
    esac
done
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd) || refuse "cannot find the bundle's folder"
report=$folder/report.txt
{ mkdir -p "$folder" && true >"$report"; } || refuse "cannot write $report"
scratch=$(mktemp -d "$folder/scratch.XXXXXX") || refuse "cannot write in $folder"

# A core dump is slow to write, and holds the environment.
ulimit -c 0
unset HAL_DEVICE
# Each kernel meets the driver's compiler, and stays out of the user's cache.
export HAL_CACHE_BYTES=0

summary=
has_failed=
is_incomplete=
is_interrupted=
trap 'is_interrupted=1' HUP INT TERM
trap : PIPE

# Sets `now`, in seconds. Unlike the date, this clock is never set back.
tick() {
    IFS=. read -r now _ </proc/uptime
}

# Sets `text` to $1, with $3 in place of each $2.
replace() {
    text=
    rest=$1
    while [ ${#2} -gt 1 ] && [ "${rest#*"$2"}" != "$rest" ]; do
        text=$text${rest%%"$2"*}$3
        rest=${rest#*"$2"}
    done
    text=$text$rest
}

# Copies its input to the report, without the user's folders or what identifies their card.
quote() {
    cut -c 1-500 | tr -d '\000-\010\013-\037' | while IFS= read -r line || [ -n "$line" ]; do
        case $line in
        *'uuid": [') while read -r line && [ "${line#]}" = "$line" ]; do :; done && continue ;;
        *'uuid":'* | *'"key":'*) continue ;;
        esac
        replace "$line" "$here" .
        replace "$text" "${HOME:-}" '~'
        printf '    %s\n' "$text"
    done >>"$report"
}

# Starts a section. The report grows as the steps run, so even a frozen machine leaves the step's name.
begin() {
    title=$1
    tick
    began=$now
    printf '\n== %s\n' "$title" >>"$report"
}

# Ends a section with the verdict $1, and the details $2.
conclude() {
    case $1 in
    ok | skipped) ;;
    unfinished) is_incomplete=1 ;;
    *) has_failed=1 ;;
    esac
    tick
    line=$(printf '%-10s %4d s  %s%s' "$1" $((now - began)) "$title" "${2:+: $2}")
    printf '%s\n' "$line" | tee -a "$report"
    summary="$summary$line
"
}

# Usage: supervise END JOURNAL COMMAND...
# Runs a command until the time END at most, with its output in the file `log`. It has hung once the
# file JOURNAL has not grown for `hang_seconds`. Sets `verdict` and `cause`.
supervise() {
    end=$1
    watched=$2
    shift 2
    # A process that could not be killed may still write to an earlier log.
    log=$(mktemp "$scratch/log.XXXXXX")
    tick
    verdict=unfinished
    cause="out of time"
    [ -z "$is_interrupted" ] || cause=interrupted
    [ -z "$is_interrupted" ] && [ "$now" -lt "$end" ] || return 0

    # `timeout` gives the command a process group, and ends it even if this script is killed.
    timeout -s KILL $((end - now + 5)) "$@" </dev/null >"$log" 2>&1 &
    pid=$!
    grew=$now
    size=
    while kill -0 "$pid" 2>/dev/null; do
        tick
        new_size=$(wc -c <"$watched")
        [ "$new_size" = "$size" ] || grew=$now
        size=$new_size
        if [ -n "$is_interrupted" ]; then
            cause=interrupted
        elif [ $((now - grew)) -gt "$hang_seconds" ]; then
            verdict=HUNG
            cause="stopped after $hang_seconds s"
        elif [ "$now" -lt "$end" ]; then
            sleep 0.1
            continue
        fi
        # A process that is stuck inside a driver does not die, so nothing waits for it.
        kill -s KILL -- "-$pid" "$pid"
        # Some shells announce the death at their next command, which is silent only inside this loop.
        sleep 0.1
        return 0
    done 2>/dev/null

    wait "$pid" 2>/dev/null
    status=$?
    if [ "$status" -eq 0 ]; then
        verdict=ok
        cause=
    elif [ "$status" -gt 128 ]; then
        verdict=CRASHED
        cause="signal $((status - 128))"
    else
        verdict=FAILED
        cause="exit status $status"
    fi
}

# Usage: step TITLE COMMAND...
step() {
    begin "$1"
    shift
    supervise "$deadline" /dev/null "$@"
    tail -c 40000 "$log" | quote
    conclude "$verdict" "$cause"
}

# Usage: conform DEVICE END
# Runs the conformance suite. After a case that crashes or hangs, a new process goes on with the next.
conform() {
    begin "conformance on $1"
    journal=$(mktemp "$scratch/journal.XXXXXX")
    : >"$journal.output"
    while :; do
        before=$(wc -c <"$journal")
        supervise "$2" "$journal" "$here/hal" conform --device "$1" --journal "$journal" -- "$cases"
        last=$(tail -n 1 "$journal")
        if [ "$last" = finished ] && [ "$verdict" = FAILED ] && [ "$status" -le 2 ]; then
            # The journal has the failures, if there are any.
            verdict=ok
            cause=
        fi
        [ "$verdict" = ok ] || tail -c 2000 "$log" >>"$journal.output"
        [ "$last" != finished ] && [ "$verdict" != unfinished ] || break
        [ "$(wc -c <"$journal")" != "$before" ] || break
        [ "$verdict" = HUNG ] && label=hung || label=crashed
        case $last in
        "running "*) echo "$label ${last#running } ${cause:-exit status 0}" ;;
        *) echo "$label between cases ${cause:-exit status 0}" ;;
        esac >>"$journal"
    done

    passed=0 failed=0 crashed=0 hung=0 skipped=0 expected=0
    cut -c 1-500 "$journal" >"$journal.short"
    while read -r label details; do
        case $label in
        passed) passed=$((passed + 1)) && continue ;;
        skipped) skipped=$((skipped + 1)) ;;
        expected_failure) expected=$((expected + 1)) ;;
        failed) failed=$((failed + 1)) ;;
        crashed) crashed=$((crashed + 1)) ;;
        hung) hung=$((hung + 1)) ;;
        *) continue ;;
        esac
        printf '%s %s\n' "$label" "$details"
    done <"$journal.short" >"$journal.notable"
    quote <"$journal.notable"
    case $last in "running "*) [ "$verdict" != unfinished ] || echo "$last when it was stopped" | quote ;; esac
    head -c 20000 "$journal.output" | quote
    [ $((failed + crashed + hung)) -eq 0 ] || verdict=FAILED
    counts="$passed passed, $failed failed, $crashed crashed, $hung hung, $skipped skipped"
    conclude "$verdict" "$counts, $expected failed as expected${cause:+; $cause}"
}

# Sets `backends` to those with a device, in the order to test them, and `others` to the further devices.
find_devices() {
    step devices "$here/hal" devices
    backends=
    others=
    if [ "$verdict" != ok ]; then
        # One driver can spoil the list, and the others may still work alone.
        backends="cuda vulkan opencl hip"
        return
    fi
    head -c 40000 "$log" | cut -d ' ' -f 1 >"$scratch/ids"
    for backend in cuda vulkan opencl hip; do
        while read -r id; do
            case $id in "$backend":[0-9] | "$backend":[0-9][0-9]) ;; *) continue ;; esac
            # The list has the best device first, which is the one that a backend's name stands for.
            case "$backends " in
            *" $backend "*) others="$others $id" ;;
            *) backends="$backends $backend" ;;
            esac
        done <"$scratch/ids"
    done
}

# Usage: conform_each DEVICE...
# Each gets an equal share of the time that is left, and half a share stays for the later steps.
conform_each() {
    while [ $# -gt 0 ]; do
        tick
        conform "$1" $((now + (deadline - now) * 2 / (2 * $# + 1)))
        shift
    done
}

# Usage: example PROGRAM DEVICE [SIZE]
example() {
    step "$1 on $2" env HAL_DEVICE="$2" "$here/$1" ${3:+"$3"}
}

tick
started=$now
deadline=$((now + total_seconds))
{
    head -n 1 "$here/VERSION"
    date -u '+%Y-%m-%d %H:%M UTC'
    echo "$(uname -srm), $(nproc) cores"
    [ ! -r /etc/os-release ] || (. /etc/os-release && echo "${PRETTY_NAME:-}")
    [ -z "$cases" ] || printf 'only the conformance cases with "%s" in their name\n' "$cases"
} 2>&1 | quote

find_devices
case $backends in
*cuda*) example matmul cuda && example peers cuda ;;
*) begin "matmul on cuda" && conclude skipped "there is no CUDA device" ;;
esac
# These lists are meant to be split into words.
conform_each $backends
step "device details" "$here/hal" devices --json
for backend in $backends; do
    [ "$backend" = cuda ] || example matmul "$backend"
done
for backend in $backends; do
    # At their usual sizes, a CPU driver could seem to hang.
    example sort "$backend" 1000000
    example cg "$backend" 64
    step "peak on $backend" "$here/hal" peak --device "$backend"
done
conform_each $others

if [ -n "$has_failed" ]; then
    result="FAILED" code=1
elif [ -z "$backends" ]; then
    result="UNFINISHED: no driver has a device" code=3
elif [ -n "$is_incomplete" ]; then
    result="UNFINISHED: what ran has passed" code=3
else
    result="PASSED" code=0
fi
tick
heading="hal GPU report: $result, in $((now - started)) s"
printf '%s\n\n%s\n== system\n' "$heading" "$summary" | cat - "$report" >"$scratch/report" &&
    mv -f "$scratch/report" "$report"
rm -rf "$scratch"
printf '%s\nThe report is %s\n' "$heading" "$report"
exit "$code"
