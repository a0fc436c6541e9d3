//! A real Slurm cluster with two nodes, in the test's own network.

use std::path::Path;

use super::machine::{Machine, real_uid, with_world_and_machines};
use super::real::skip;
use super::{World, until};

const START: &str = r#"
ip address add 127.0.0.2/8 dev lo
cd ../slurm
# The daemons take their names from the machine's.
exec unshare --uts sh -ec '
hostname localhost
/usr/sbin/mungekey -c -k key
/usr/sbin/munged -f --key-file $PWD/key -S $PWD/munge --pid-file $PWD/munge.pid \
    --seed-file $PWD/seed --log-file $PWD/munge.log
/usr/sbin/slurmctld; /usr/sbin/slurmd -N w1; /usr/sbin/slurmd -N w2' >log 2>&1
"#;

/// The machine `login` can submit jobs too.
pub fn with_cluster(test: impl FnOnce(&World, &Machine)) {
    if !Path::new("/usr/sbin/slurmctld").exists() {
        return skip("Slurm is not installed; scripts/test installs it on Debian and Ubuntu");
    }
    with_world_and_machines(["login"], |world, [login]| {
        if real_uid() != 0 {
            return skip("Slurm's daemons run only as root");
        }
        let folder = world.root.join("slurm").display().to_string();
        let config = world.put(
            "slurm/slurm.conf",
            &format!(
                "ClusterName=test\nSlurmctldHost=localhost\nAuthInfo=socket={folder}/munge\n\
                 StateSaveLocation={folder}\nSlurmdSpoolDir={folder}/%n\n\
                 SlurmctldPidFile={folder}/control.pid\nSlurmdPidFile={folder}/%n.pid\n\
                 SlurmctldLogFile={folder}/control.log\nSlurmdLogFile={folder}/%n.log\n\
                 ProctrackType=proctrack/linuxproc\nSelectType=select/cons_tres\n\
                 SelectTypeParameters=CR_CPU\nSlurmdTimeout=10\nReturnToService=2\n\
                 SlurmdParameters=config_overrides\n\
                 NodeName=w[1-2] NodeAddr=localhost,localhost Port=7001-7002 CPUs=1\n\
                 PartitionName=checks Nodes=ALL Default=YES\n"
            ),
        );
        world.put(
            "login/home/.profile",
            &format!("export SLURM_CONF={config}\n"),
        );
        world.env.insert("SLURM_CONF".into(), config);
        world.sh(START);
        until("the nodes to be idle", || {
            world.sh("sinfo -h -o '%D %T' || true") == "2 idle"
        });
        test(world, login);
    });
}
