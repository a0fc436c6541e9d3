//! Kills the program with SIGKILL at a chosen step, from outside its own code.
//!
//! A step ends whenever it has waited for a child, renamed a file, or committed to the journal.

use super::World;
use std::os::unix::process::ExitStatusExt;

const SHIM: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
static int left, journal_only;
__attribute__((constructor)) static void start(void) {
    left = atoi(getenv("KILL_AT")); journal_only = !!getenv("KILL_AT_COMMITS"); unsetenv("LD_PRELOAD");
}
static void step(int commit) { if ((commit || !journal_only) && __sync_sub_and_fetch(&left, 1) == 0) kill(getpid(), SIGKILL); }
#define REAL(name) ((int (*)())dlsym(RTLD_NEXT, name))
int waitpid(int pid, int *status, int options) { int ended = REAL("waitpid")(pid, status, options); if (ended > 0) step(0); return ended; }
int rename(const char *from, const char *to) { int result = REAL("rename")(from, to); step(0); return result; }
int open64(const char *path, int flags, int mode) { if (strstr(path, "locks/changed")) step(1); return REAL("open64")(path, flags, mode); }
"#;

pub struct Killer<'a> {
    world: &'a World,
    /// Count only commits to the journal.
    pub commits_only: bool,
}

impl<'a> Killer<'a> {
    /// `None`, having said so, where the program cannot be interposed on.
    pub fn new(world: &'a World) -> Option<Self> {
        if !cfg!(all(target_os = "linux", target_env = "gnu")) {
            super::real::skip("killing at each step needs glibc's LD_PRELOAD");
            return None;
        }
        world.put("killer.c", SHIM);
        world.sh("cc -std=gnu11 -w -shared -fPIC -o $ROOT/killer.so $ROOT/killer.c -ldl");
        Some(Self {
            world,
            commits_only: false,
        })
    }

    /// Says whether the command had that many steps.
    pub fn kill_at(&self, step: usize, args: &[&str]) -> bool {
        let mut command = self.world.program(args);
        command
            .env("LD_PRELOAD", self.world.root.join("killer.so"))
            .env("KILL_AT", step.to_string());
        let ran = command
            .envs(self.commits_only.then_some(("KILL_AT_COMMITS", "1")))
            .output()
            .unwrap();
        assert!(
            ran.status.success() || ran.status.signal() == Some(libc::SIGKILL),
            "step {step}: {ran:?}"
        );
        !ran.status.success()
    }
}
