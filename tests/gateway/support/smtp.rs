//! An SMTP server that keeps what it accepted, and misbehaves on request.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Answer, Org, Value, json, merge};

#[derive(Clone, Debug, Default)]
pub struct Delivery {
    /// The commands before DATA, as they came.
    pub commands: Vec<String>,
    pub message: Vec<u8>,
}

impl Delivery {
    pub fn recipients(&self) -> Vec<&str> {
        self.commands.iter().filter_map(|line| line.strip_prefix("RCPT TO:<")?.split('>').next()).collect()
    }
}

#[derive(Clone)]
pub struct Smtp {
    pub port: u16,
    accepted: Arc<Mutex<Vec<Delivery>>>,
    script: Arc<Mutex<VecDeque<(&'static str, &'static str)>>>,
}

impl Smtp {
    pub async fn start() -> Self {
        Self::filing(|_| {}).await
    }

    /// `file` is given each message before it is acknowledged.
    pub async fn filing(file: impl Fn(&[u8]) + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let smtp =
            Self { port: listener.local_addr().unwrap().port(), accepted: Arc::default(), script: Arc::default() };
        let server = smtp.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(server.clone().converse(stream, file.clone()));
            }
        });
        smtp
    }

    /// The next line that starts so gets this reply. With none, the line has its effect and the server hangs up.
    pub fn script(&self, opening: &'static str, reply: &'static str) {
        self.script.lock().push_back((opening, reply));
    }

    pub fn accepted(&self) -> Vec<Delivery> {
        self.accepted.lock().clone()
    }

    pub fn tool(&self, changes: Value) -> Value {
        let mut tool = json!({
            "id": "mail", "tool": {"description": "Sends mail."},
            "email": {"account": "orders@northwind.test", "smtp": {"host": "127.0.0.1", "port": self.port, "tls": "none"}},
            "behavior": {"effect": "side-effect", "confirmation": {"required": true}},
        });
        merge(&mut tool, &changes);
        tool
    }

    async fn converse(self, stream: TcpStream, file: impl Fn(&[u8])) -> std::io::Result<()> {
        let (mut stream, mut delivery, mut is_in_data) = (BufReader::new(stream), Delivery::default(), false);
        stream.write_all(b"220 mail.northwind.test\r\n").await?;
        let mut line = String::new();
        while stream.read_line(&mut line).await? > 0 {
            let line = std::mem::take(&mut line);
            if is_in_data && line != ".\r\n" {
                delivery.message.extend_from_slice(line.trim_prefix('.').as_bytes());
                continue;
            }
            let scripted = self.script.lock().pop_front_if(|(opening, _)| line.starts_with(*opening)).map(|it| it.1);
            let reply = scripted.unwrap_or(match line.get(..4) {
                Some("EHLO") => "250-mail.northwind.test\r\n250-AUTH PLAIN XOAUTH2\r\n250 DSN",
                Some("AUTH") => "235 Welcome",
                Some("DATA") => "354 Go on",
                Some("QUIT") => "221 Goodbye",
                _ => "250 OK",
            });
            match is_in_data {
                true if reply.starts_with(['4', '5']) => {}
                true => {
                    file(&delivery.message);
                    self.accepted.lock().push(std::mem::take(&mut delivery));
                }
                false => delivery.commands.push(line.trim_end().into()),
            }
            if reply.is_empty() {
                break;
            }
            is_in_data = reply.starts_with("354");
            stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
        }
        Ok(())
    }
}

pub fn letter(changes: Value) -> Value {
    let mut letter = json!({"action": "send", "to": ["supplier@northwind.test"], "subject": "Order 1042", "text": "Please confirm."});
    merge(&mut letter, &changes);
    letter
}

pub fn attachment(filename: &str, content: &[u8]) -> Value {
    json!({"filename": filename, "content_type": "application/octet-stream", "content_base64": BASE64_STANDARD.encode(content)})
}

impl Org {
    /// Calls `mail` with the sample letter, changed so.
    pub async fn mail(&self, key: &str, changes: Value) -> Answer {
        self.call_with("mail", key, json!({"arguments": letter(changes)})).await
    }

    pub async fn put_tools(&self, tools: impl IntoIterator<Item = Value>) {
        self.put("tools", json!({"tools": Value::from_iter(tools)})).await.is(200, json!({}));
    }
}
