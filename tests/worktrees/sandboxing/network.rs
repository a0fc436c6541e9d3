//! What each kind of sandbox reaches, tried on the test's own servers on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use super::{has_bubblewrap, inside};
use crate::support::World;
use crate::support::real::loopback_only;

/// Answers each request with its path.
pub struct Server {
    pub url: String,
    server: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let serving = Arc::clone(&server);
        std::thread::spawn(move || {
            for request in serving.incoming_requests() {
                let answer = tiny_http::Response::from_string(request.url());
                let _ = request.respond(answer);
            }
        });
        Self {
            url: format!("http://{}", server.server_addr()),
            server,
        }
    }

    /// A script that prints the ways by which the server answers.
    pub fn attempts(&self) -> String {
        let url = &self.url;
        format!(
            "echo reached: $(set +e; curl -fs --noproxy '*' {url}/direct; curl -fs --noproxy '' {url}/proxy;
            curl -fs --noproxy '' --proxytunnel {url}/tunnel)."
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

#[test]
fn a_model_lanes_agent_reaches_only_its_endpoint_and_its_checks_nothing() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let model = Server::start();
    let other = Server::start();
    world.configure(&format!(
        "agents.mine = {{ argv = ['sh', '-i'], sandbox.endpoints = ['{}/v1'] }}
        [[checks]]\nname = 'test'\nargv = ['sh', '-c', '''{} >check.log''']",
        model.url,
        model.attempts()
    ));
    let lane = world.open(&["--sandbox=model", "--agent", "mine"]);
    assert_eq!(
        inside(&lane, &model.attempts()),
        "reached: /direct/proxy/tunnel."
    );
    assert_eq!(inside(&lane, &other.attempts()), "reached: .");
    assert_eq!(
        world.sh("cat .git/sluice/lanes/1/refused-hosts.log"),
        other.url.replace("http://", "")
    );
    lane.sluice("check", &[]).exits(0);
    assert_eq!(lane.sh("cat check.log"), "reached: .");
    assert_eq!(lane.show()["sandbox"], "model");

    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    let stored = journal.query_row("SELECT body ->> 'sandbox' FROM lanes", [], |row| {
        row.get::<_, String>(0)
    });
    assert_eq!(
        stored.unwrap(),
        "offline",
        "the journal's format has no other word for it"
    );

    let child = world.open(&["--on", &lane.name, "--sandbox", "--agent", "mine"]);
    assert_eq!(child.show()["sandbox"], "model");
    let online = world.open(&["--sandbox", "--agent", "mine"]);
    assert_eq!(
        inside(&online, &other.attempts()),
        "reached: /direct/proxy/tunnel."
    );
    world
        .sluice(&["new", "--sandbox=model", "--agent", "script", "true"])
        .refuses("where script reaches");
}

#[test]
fn the_way_to_the_model_leads_through_the_operators_own_proxy() {
    loopback_only(|mut world| {
        if !has_bubblewrap(&world) {
            return;
        }
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        world.env.insert(
            "HTTPS_PROXY".into(),
            format!("http://me:pw@{}", proxy.local_addr().unwrap()),
        );
        let heard = std::thread::spawn(move || {
            let client = proxy.accept().unwrap().0;
            let mut lines = BufReader::new(&client).lines().map(Result::unwrap);
            let mut heard = Vec::new();
            for answer in [
                "HTTP/1.1 200 OK\r\n\r\n",
                "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi",
            ] {
                heard.extend(lines.by_ref().take_while(|line| !line.is_empty()));
                (&client).write_all(answer.as_bytes()).unwrap();
            }
            heard
        });
        world.configure(
            "agents.mine = { argv = ['sh', '-i'], sandbox.endpoints = ['*.model.test:8000'] }",
        );
        let lane = world.open(&["--sandbox=model", "--agent", "mine"]);
        assert_eq!(
            inside(
                &lane,
                "env | grep pw@ || curl -fs --proxytunnel http://eu.model.test:8000"
            ),
            "hi"
        );
        let heard = heard.join().unwrap();
        assert_eq!(heard[0], "CONNECT eu.model.test:8000 HTTP/1.1");
        assert_eq!(heard[2], "Proxy-Authorization: Basic bWU6cHc=");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_online_lane_reaches_no_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};

    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    // SAFETY: with this flag the call only returns Landlock's version.
    if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_u32) } < 6 {
        return crate::support::real::skip(
            "this kernel's Landlock cannot close off abstract sockets",
        );
    }
    let name = world.root.display().to_string();
    let _listener =
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let connect = format!(
        r#"perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new("\0{name}") ? "yes" : "no"'"#
    );
    assert_eq!(world.sh(&connect), "yes");
    assert_eq!(
        inside(&world.open(&["--sandbox", "--agent", "shell"]), &connect),
        "no"
    );
}
