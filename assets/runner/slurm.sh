# shellcheck shell=sh disable=SC2154
# Runs the worker's script as a Slurm job, and then says how Slurm saw it end. srun exits 0 when its
# worker dies, so only the job's state counts.
#
# Sluice sets mark and job_name before it, and gives srun's arguments as its own.

unset SLUICE_SCRIPT

say() { printf '%s %s\n' "$mark" "$*"; }

if ! command -v srun >/dev/null; then
    say 'refused srun is not installed'
    exit 0
fi

# A job that still waits reads no input, so it would not notice that Sluice has gone.
{
    trap '' PIPE
    cat
    scancel --quiet --state=PENDING --name="$job_name"
} 2>/dev/null | {
    srun --job-name="$job_name" "$@"
    say "srun $?"
}

tries=0
while [ $((tries += 1)) -le 30 ]; do
    state=$(squeue --noheader --states=all --name="$job_name" --format=%T)
    case $state in
        COMPLETING | RUNNING) if [ "$tries" -lt 10 ]; then sleep 0.1; else sleep 1; fi ;;
        *) break ;;
    esac
done
say "state $state"
