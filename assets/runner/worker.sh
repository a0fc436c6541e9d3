# shellcheck shell=sh disable=SC2154,SC2317
# Runs one check on a worker. It needs only git and a POSIX shell.
#
# Sluice sets these before it: mark, folder, project, object_format, keeps_files and max_silence.
# A line of output that starts with the mark is a message to Sluice. The input is one line with the
# sizes of the payload, and then the payload, which ends with a script that describes the job. At
# any other time Sluice sends an empty line each second, and the check stops when those stop.

unset SLUICE_SCRIPT SSH_AUTH_SOCK SLURM_JWT CDPATH
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

say() { printf '%s %s\n' "$mark" "$*"; }

# The worker's own settings for git must not change what is checked out.
plain_git() {
    GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git -c core.quotePath=false \
        -c core.excludesFile="$run/ignored" -c gc.packRefs=false -c gc.autoDetach=false "$@"
}

store_git() { plain_git --git-dir="$store" "$@"; }

# A part is the project's tree, or one of its submodules. Its index is kept apart from the check.
part_git() {
    GIT_INDEX_FILE=$slot/index-$part_number plain_git -C "$slot/$name/$part_path" \
        --git-dir="$store" --work-tree=. "$@"
}

# kill_marked MARK kills the processes that have left their group. It works only on Linux.
kill_marked() {
    grep -ls "SLUICE_CHECK_MARK=$1" /proc/[0-9]*/environ | while IFS=/ read -r _ _ pid _; do
        kill -s KILL "$pid" && echo "$pid"
    done
}

# signal_group SIGNAL RUN_FOLDER
signal_group() { read -r group <"$2/group" && kill -s "$1" -- "-$group"; }

# Says whether there was anything to kill.
kill_leftovers() {
    [ -n "$(signal_group KILL "$1" && echo group; kill_marked "$mark")" ]
} 2>/dev/null

clean_up() {
    while IFS= read -r file; do rm -f "$file"; done <"$1/named"
    lock=$(cat "$1/lock")
    [ "$(readlink "$lock")" != "$$-$mark" ] || rm -f "$lock"
    rm -rf "$1" || { chmod -R u+rwx "$1" && rm -rf "$1"; }
} 2>/dev/null

# Ends everything with no result. Whoever renames the run's folder does the work.
stop() {
    trap '' HUP INT PIPE TERM
    mv "$run" "$run.stopped" || exit 1
    ! signal_group TERM "$run.stopped" || sleep 1
    kill_leftovers "$run.stopped"
    clean_up "$run.stopped"
    kill -s KILL "$beater" $$
    exit 1
} >/dev/null 2>&1

finish() {
    # shellcheck disable=SC2086
    kill -s KILL $beater $watchdog $listener 2>/dev/null
    cd / && clean_up "$run"
    say finished
    exit 0
}

# While another process stops the run, nothing that this one sees is a result.
require_running() { [ -d "$run" ] || exec sleep 5; }

refuse() {
    require_running
    say "refused $*"
    finish
}

send_beats() {
    while sleep 1 >/dev/null && [ -d "$run" ] && say beat; do :; done
}

watch_the_link() {
    trap stop HUP INT TERM
    silence=0 heard=
    while sleep 1 && kill -0 $$ && [ "$silence" -lt "$max_silence" ]; do
        sizes=$(wc -c "$run/beats" "$run/payload") || exit
        [ "$sizes" = "$heard" ] && silence=$((silence + 1)) || silence=0
        heard=$sizes
    done
    stop
}

listen() {
    trap stop HUP INT TERM
    cat >>"$run/beats"
    stop
}

# A slot's lock is a link that names its holder. Only one run can take it from a holder that died.
take_slot() {
    number=0
    while [ $((number += 1)) -le 256 ]; do
        slot=$home/$machine-$number
        echo "$slot.lock" >"$run/lock"
        ln -s "$$-$mark" "$slot.lock" && return
        holder=$(readlink "$slot.lock") || continue
        if ! kill -0 "${holder%%-*}" && ln -s taken "$slot.$holder"; then
            kill_marked "${holder#*-}" >/dev/null
            rm -f "$slot"/index-*.lock
            ln -sf "$$-$mark" "$slot.lock" && return
        fi
    done
    return 1
} 2>/dev/null

# extract OFFSET SIZE prints that part of the payload. BSD's `head` refuses a count of zero.
extract() { [ "$2" -eq 0 ] || tail -c "+$(($1 + 1))" "$run/payload" | head -c "$2"; }

unpack() { extract "$1" "$2" | store_git index-pack --stdin --fix-thin >/dev/null; }

# put_file OFFSET SIZE MODE PATH
put_file() { mkdir -p "${4%/*}" && rm -f "$4" && extract "$1" "$2" >"$4" && chmod "$3" "$4"; }

# A file that is noted goes with the run, however that ends.
note_named_file() { printf '%s\n' "$PWD/$1" >>"$run/named"; }

print_part_path() { printf '%s\n' "$part_path"; }

# Git leaves the files of a submodule alone, so those of one that is not sent again would stay.
empty_slot_of_other_parts() {
    parts=$(each_part print_part_path)
    [ "$(cat "$slot/parts" 2>/dev/null)" != "$parts" ] || return 0
    rm -rf "$slot" && mkdir -p "$slot" && printf '%s\n' "$parts" >"$slot/parts"
}

# Each function that the job's `each_part` calls has part_number, part_path, commit and tree.
check_out() {
    mkdir -p "$slot/$name/$part_path" && part_git read-tree --reset -u "$commit" &&
        part_git clean -ffdq
}

# Keeps build caches, and what the set-up made if that need not run again.
delete_ignored() {
    part_git ls-files --others --ignored --exclude-standard --directory >"$run/found" || return
    set --
    while IFS= read -r path; do
        place=$slot/$name/$part_path/$path
        if grep -qsFx -- "$path" "$slot/made-$part_number"; then
            [ -n "$is_set_up" ] || [ -e "$place.rustc_info.json" ] || continue
        else
            case /$path in
                */__pycache__/) continue ;;
                */target/ | */.mypy_cache/ | */.turbo/) ;;
                *) if [ ! -e "${place}CACHEDIR.TAG" ] || [ -e "${place}pyvenv.cfg" ]; then continue; fi ;;
            esac
        fi
        set -- "$@" -e "/$(printf '%s\n' "$path" | sed 's/[][*?\\]/\\&/g')"
    done <"$run/found"
    part_git clean -ffdxq "$@"
}

note_what_was_made() {
    part_git ls-files --others --ignored --exclude-standard --directory >"$slot/made-$part_number"
}

# Gives the check a repository of its own, with one commit.
make_repository() {
    git_dir=$slot/$name/$part_path/.git
    rm -rf "$git_dir" &&
        plain_git init -q --template= --object-format="$object_format" "${git_dir%/.git}" &&
        echo "$store/objects" >"$git_dir/objects/info/alternates" &&
        echo "$commit" >"$git_dir/HEAD" && cp -p "$slot/index-$part_number" "$git_dir/index"
}

remember_tree() { store_git update-ref "refs/trees/$tree" "$commit" 2>/dev/null || :; }

# shellcheck disable=SC2012
newest_trees() { ls -t "$store/refs/trees" 2>/dev/null | sed -n "$1p"; }

forget_old_trees() {
    for old in $(newest_trees '65,$'); do rm -f "$store/refs/trees/$old"; done
    store_git gc --auto --quiet
} >/dev/null 2>&1

report_changes() {
    part_git update-index -q --ignore-submodules --refresh
    say "changed $part_path" && part_git diff-files -z --name-only --ignore-submodules &&
        say "added $part_path" && part_git ls-files -z --others --exclude-standard
}

# The job's `report_files` lists the files of the check's report.
send_reports() {
    report_files | while IFS= read -r path; do
        if [ ! -f "$path" ] || [ -h "$path" ]; then continue; fi
        say "report $path"
        head -c 67108865 "./$path"
    done
}

# Runs a script in a process group of its own. In the background it would ignore Ctrl-C.
run_script() {
    # shellcheck disable=SC2016
    set -- sh -c 'echo $$ >"$1/group" && exec sh "$1/$2" "$1"' sh "$run" "$1"
    if command -v setsid >/dev/null; then
        set -- setsid "$@"
    else
        set -- perl -e 'setpgrp; exec @ARGV' "$@"
    fi
    SLUICE_CHECK_MARK=$mark "$@" 3<&-
}

prepare() {
    unpack_all && empty_slot_of_other_parts && each_part check_out || return
    is_set_up=
    [ "$(cat "$slot/set-up" 2>/dev/null)" != "$setup_key" ] || is_set_up=yes
    each_part delete_ignored && each_part remember_tree && each_part make_repository
}

set_up() {
    rm -f "$slot/set-up" "$slot"/made-*
    say setup
    run_script setup </dev/null 2>&1
    code=$?
    kill_leftovers "$run"
    [ "$code" = 0 ] || refuse "the set-up failed with exit $code"
    each_part check_out && each_part note_what_was_made && each_part make_repository &&
        echo "$setup_key" >"$slot/set-up"
}

machine=$(uname -n)
say "hello $machine"
run=$(mktemp -d "${TMPDIR:-/tmp}/sluice-check.XXXXXX") || {
    say 'refused no temporary folder can be made'
    say finished
    exit 0
}
: >"$run/named"
: >"$run/beats"
: >"$run/payload"
exec 3<&0 </dev/null
send_beats 2>/dev/null 3<&- &
beater=$!
watch_the_link >/dev/null 2>&1 3<&- &
watchdog=$!
listener=
trap stop HUP INT PIPE TERM

command -v git >/dev/null || refuse 'git is not installed'
case $folder in
    /*) home=$folder/$project ;;
    *) home=$HOME/$folder/$project ;;
esac
[ "$keeps_files" != nothing ] || home=$run
(umask 077 && mkdir -p "$home") || refuse "$home cannot be made"
store=$home/objects.git
if [ ! -d "$store" ]; then
    plain_git init -q --bare --template= --object-format="$object_format" "$home/$mark/objects.git" &&
        mv "$home/$mark/objects.git" "$home/" 2>/dev/null
    rm -rf "${home:?}/$mark"
fi
if [ "$keeps_files" = worktree ]; then
    take_slot || refuse "no folder in $home is free"
else
    slot=$run/slot
fi

# shellcheck disable=SC2046
say has $(newest_trees 1,16)
while read -r size job_size <&3 && [ -z "$size" ]; do echo >>"$run/beats"; done
[ -n "$size" ] || stop
head -c "$size" <&3 >"$run/payload"
[ "$(wc -c <"$run/payload")" -eq "$size" ] || refuse 'the code did not arrive whole'
listen <&3 >/dev/null 2>&1 &
listener=$!
say received

extract $((size - job_size)) "$job_size" >"$run/job"
# shellcheck source=/dev/null
. "$run/job"
put_run_files || refuse 'its files cannot be written'
if ! prepare; then
    # The next check then starts afresh.
    rm -rf "$store/refs/trees" "$slot"
    refuse 'the code cannot be checked out'
fi
cd "$slot/$name" || refuse 'the code cannot be checked out'
put_named_files || refuse 'its files cannot be written'
if [ -f "$run/setup" ] && [ -z "$is_set_up" ]; then
    set_up || refuse 'the code cannot be checked out after the set-up'
fi
report_files | while IFS= read -r path; do rm -f "./$path"; done

say started >&2
say started
run_script check <"$run/stdin"
code=$?
require_running
left=no
! kill_leftovers "$run" || left=yes
say ended >&2
say "exited $code $left"
each_part report_changes || refuse 'the code cannot be read after the check'
send_reports
say complete
forget_old_trees
finish
