"""A pool of workers, a slow link, and ten hosts with twenty lanes each."""
import statistics

from far import Machine
from rig import CONFIG, Site, Terminal, ms, now, p95, report, warm
from usage import cpu_seconds, megabytes

IDLE_SECONDS = 20


def pool() -> None:
    with Site(700) as site:
        Machine(site, "one"), Machine(site, "two")
        checks = "".join(f'[[checks]]\nname = "c{number}"\nargv = ["sleep", "5"]\n' for number in range(16))
        site.put("shop/.git/sluice/config.toml", f'runner = "pool"\nrunners.pool = {{ ssh = ["one", "two"], slots = 4 }}\n{checks}')
        site.run("sluice", "new", "--agent", "shell", "--name", "a")
        for number, which in enumerate(("first", "next")):
            site.put("shop.lanes/a/edit", str(number))
            report(f"16 checks of 5 s on 8 slots, the {which} time", site.timed("sluice", "check", "a"), 10, "two rounds of sleep")


def add_hosts(site: Site, count: int) -> list[Machine]:
    site.put("shop/.git/sluice/config.toml", CONFIG + "".join(f"hosts.h{number}.max_lanes = 20\n" for number in range(count)))
    return [Machine(site, f"h{number}") for number in range(count)]


def open_lane(site: Site, host: int, number: int) -> float:
    name = f"lane-{host}-{number:02}"
    took: float = site.launch(name, ["sluice", "new", "--host", f"h{host}", "--name", name, name])
    site.tell(name, "working\ndone")
    return took


def selected(lines: list[str]) -> str | None:
    return next((line.split()[1] for line in lines if line.startswith("│▌") and "lane-" in line[:64]), None)


def keys(terminal: Terminal, count: int) -> list[float]:
    samples = []
    for key in "jk" * (count // 2):
        terminal.rest(0.15)
        before = selected(terminal.lines())
        pressed = terminal.press(key)
        samples.append(terminal.when(lambda lines, before=before: selected(lines) not in (None, before), 0.05) - pressed)
    return samples


def slow_link() -> None:
    with Site(700) as site:
        [machine] = add_hosts(site, 1)
        for number in range(10):
            open_lane(site, 0, number)
        terminal = Terminal(site, "sluice", rows=50)
        terminal.see("ready to land", 10)
        samples: dict[float, list[float]] = {0: [], 0.1: []}
        for machine.delay in [0, 0.1] * 3:
            samples[machine.delay] += keys(terminal, 30)
        report("A key, with 100 ms of delay each way", warm(samples[0.1]), warm(samples[0]), "no delay")
        report("The same, at the 95th percentile", p95(samples[0.1]), p95(samples[0]), "no delay")
        terminal.quit()


def survey(site: Site, machines: list[Machine], lanes: int) -> None:
    while site.run("sluice", "ls").count("ready to land") < lanes:
        site.run("sleep", "1")
    terminal = Terminal(site, "sluice", rows=50)
    start = terminal.see("lane-") - terminal.began
    terminal.rest(8)
    home = list(site.processes())
    far = [pid for machine in machines for pid in machine.processes()]
    before = cpu_seconds(home), cpu_seconds(far), sum(machine.bytes for machine in machines)
    terminal.rest(IDLE_SECONDS)
    after = cpu_seconds(home), cpu_seconds(far), sum(machine.bytes for machine in machines)
    home_cpu, far_cpu, traffic = ((late - early) / IDLE_SECONDS for late, early in zip(after, before))
    memory = megabytes(home), megabytes(far) / len(machines)
    listing = warm([site.timed("sluice", "ls") for _ in range(7)])
    key = warm(keys(terminal, 30)) if lanes > 1 else 0
    events = []
    for state, is_shown in [("working", True), ("done", False)] * 6:
        terminal.rest(1)
        told = now()
        site.tell("lane-0-00", state)
        if is_shown:
            events.append(terminal.when(lambda lines: "1 working" in lines[0], 0.05) - told)
        else:
            terminal.when(lambda lines: "working" not in lines[0])
    terminal.quit()
    print(f"{len(machines)} hosts, {lanes} lanes. Here: {memory[0]:.1f} MB, {home_cpu:.2%} of a core, start {ms(start)}, "
          f"ls {ms(listing)}, a key {ms(key)}, an event {ms(statistics.median(events))}. Each host: {memory[1]:.1f} MB, "
          f"{far_cpu / len(machines):.2%} of a core, {traffic / len(machines):.0f} bytes a second", flush=True)


def many_hosts() -> None:
    with Site(700) as site:
        machines = add_hosts(site, 10)
        first = [open_lane(site, 0, 0)]
        survey(site, machines[:1], 1)
        first += [open_lane(site, host, 0) for host in range(1, 10)]
        survey(site, machines, 10)
        later = [open_lane(site, host, number) for number in range(1, 20) for host in range(10)]
        survey(site, machines, 200)
        report("A host's first lane, until its agent starts", warm(first), warm(later), "a later lane")
        report("The last 20 of 200 lanes", warm(later[-20:]), warm(later[:20]), "the first 20")


pool()
slow_link()
many_hosts()
