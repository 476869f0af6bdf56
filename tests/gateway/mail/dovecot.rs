//! A private Dovecot: IMAP and SMTP submission, each with implicit TLS and with STARTTLS.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use nix::unistd::{Group, User, geteuid};
use tempfile::TempDir;
use writgate::local::{Tethered, scratch_folder};

use crate::support::*;

pub const MAIL_PASSWORD: &str = "sample-password";

pub struct Dovecot {
    /// Where the submission server passes mail on.
    pub relay: Smtp,
    /// SMTP and then IMAP, each implicit and then STARTTLS.
    ports: [u16; 4],
    authority: Authority,
    _process: Tethered,
    folder: TempDir,
}

impl Dovecot {
    /// With `files_sent`, each message that is passed on is filed in Sent, as some providers do.
    pub async fn start(files_sent: bool) -> Self {
        let (folder, authority, ports) =
            (scratch_folder(0o755).unwrap(), Authority::new(), [(); 4].map(|()| free_port()));
        let root = folder.path().to_owned();
        for path in ["", "/Outgoing"]
            .into_iter()
            .flat_map(|name| ["", "/cur", "/new", "/tmp"].map(|it| format!("mail{name}{it}")))
        {
            fs::create_dir(root.join(&path)).unwrap();
            chown(root.join(path), Some(account("dovecot").uid.as_raw()), None).unwrap();
        }
        let outgoing = root.join("mail/Outgoing");
        let relay = Smtp::filing(move |message| {
            if files_sent {
                file(&outgoing, message)
            }
        })
        .await;
        fs::write(root.join("tls.pem"), authority.client_pem()).unwrap();
        fs::write(root.join("dovecot.conf"), configuration(&root, ports, relay.port)).unwrap();
        let program = which::which("dovecot").unwrap_or("/usr/sbin/dovecot".into());
        let mut process = Tethered::spawn(program, Signal::SIGTERM, &root.join("log"), |command| {
            command.args(["-F", "-c"]).arg(root.join("dovecot.conf"));
        })
        .unwrap();
        process
            .wait_until("dovecot", || ports.iter().all(|port| TcpStream::connect(("127.0.0.1", *port)).is_ok()))
            .unwrap();
        Self { relay, ports, authority, _process: process, folder }
    }

    pub async fn org(&self) -> Org {
        let org = Org::create(Stack::shared()).await;
        org.put_secret("MAIL_PASSWORD", MAIL_PASSWORD).await;
        org.put_secret("MAIL_CA", &self.authority.pem()).await;
        org
    }

    pub fn tool(&self, tls: &str) -> Value {
        let server = |first: usize| {
            let port = self.ports[first + usize::from(tls == "starttls")];
            json!({"host": "127.0.0.1", "port": port, "tls": tls, "username": "orders", "secret": "MAIL_PASSWORD", "ca_secret": "MAIL_CA"})
        };
        self.relay.tool(
            json!({"email": {"smtp": server(0), "imap": server(2)}, "behavior": {"reconcile": {"every": "100ms"}}}),
        )
    }

    /// Into the inbox if `folder` is empty.
    pub fn file(&self, folder: &str, message: &str) {
        file(&self.folder.path().join("mail").join(folder), message.as_bytes());
    }
}

fn file(folder: &Path, message: &[u8]) {
    let [written, delivered]: [PathBuf; 2] =
        ["tmp", "new"].map(|it| folder.join(it).join(rand::random::<u64>().to_string()));
    fs::write(&written, message).unwrap();
    fs::rename(written, delivered).unwrap();
}

/// Dovecot does no work as root.
fn account(if_root: &str) -> User {
    if geteuid().is_root() { User::from_name(if_root) } else { User::from_uid(geteuid()) }.unwrap().unwrap()
}

fn configuration(root: &Path, [smtps, smtp, imaps, imap]: [u16; 4], relay: u16) -> String {
    let (root, User { name, uid, gid, .. }, login) = (root.display(), account("dovecot"), account("dovenull").name);
    let group = Group::from_gid(gid).unwrap().unwrap().name;
    let service = |name: &str, plain: u16, secure: u16| {
        format!(
            "service {name}-login {{\n chroot =\n inet_listener {name} {{\n port = {plain}\n }}\n \
             inet_listener {name}s {{\n port = {secure}\n ssl = yes\n }}\n}}"
        )
    };
    let (submission, imap) = (service("submission", smtp, smtps), service("imap", imap, imaps));
    format!(
        "protocols = imap submission
        listen = 127.0.0.1
        hostname = mail.northwind.test
        base_dir = {root}/run
        state_dir = {root}/state
        log_path = /dev/stderr
        default_internal_user = {name}
        default_internal_group = {group}
        default_login_user = {login}
        first_valid_uid = 1
        ssl_cert = <{root}/tls.pem
        ssl_key = <{root}/tls.pem
        mail_location = maildir:{root}/mail:LAYOUT=fs
        mail_max_userip_connections = 0
        submission_relay_host = 127.0.0.1
        submission_relay_port = {relay}
        passdb {{\n driver = static\n args = password={MAIL_PASSWORD}\n }}
        userdb {{\n driver = static\n args = uid={uid} gid={gid}\n }}
        namespace inbox {{\n inbox = yes\n mailbox Outgoing {{\n special_use = \\Sent\n }}\n }}
        service anvil {{\n chroot =\n }}
        {submission}
        {imap}\n"
    )
}
