<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="1" errors="0" uuid="761c17d5-233b-4f0b-b4ae-76822cf7df2f" timestamp="2026-12-25T14:54:37.552+00:00" time="0.019">
    <testsuite name="shop" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="rounds" classname="shop" timestamp="2026-12-25T14:54:37.553+00:00" time="0.012">
            <failure message="thread &apos;rounds&apos; (9924) panicked at src/lib.rs:2:21" type="test failure with exit code 101">thread &apos;rounds&apos; (9924) panicked at src/lib.rs:2:21:
assertion `left == right` failed
  left: 19
 right: 20
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test rounds ... FAILED

failures:

failures:
    rounds

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;rounds&apos; (9924) panicked at src/lib.rs:2:21:
assertion `left == right` failed
  left: 19
 right: 20
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="adds" classname="shop" timestamp="2026-12-25T14:54:37.555+00:00" time="0.014"/>
    </testsuite>
</testsuites>
