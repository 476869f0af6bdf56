//! Where Redis is: at a fixed address, or wherever its sentinels say.

use std::io;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{Client, ConnectionAddr, ConnectionInfo, InfoDict, IntoConnectionInfo, RedisResult, TlsMode};

use crate::{Error, Result};

/// Long enough to pass over a sentinel that is silent.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct RedisAddress {
    /// With sentinels, its host is the name that they know the master by.
    server: ConnectionInfo,
    sentinels: Vec<ConnectionInfo>,
}

impl RedisAddress {
    pub fn new(url: &str, sentinel_urls: &[String]) -> Result<Self> {
        let parse = |name: &str, url: &str| {
            url.into_connection_info().map_err(|error| Error::Setting(format!("{name} is not usable: {error}")))
        };
        let sentinels = sentinel_urls.iter().map(|url| parse("WRITGATE_REDIS_SENTINELS", url));
        Ok(Self {
            server: parse("WRITGATE_REDIS_URL", url)?.set_tcp_settings(TcpSettings::default().set_nodelay(true)),
            sentinels: sentinels.collect::<Result<_>>()?,
        })
    }

    pub(super) async fn find(&self) -> RedisResult<Client> {
        let master = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(self.server.redis_settings().clone())
            .set_tcp_settings(self.server.tcp_settings().clone());
        let (name, master) = match self.server.addr() {
            ConnectionAddr::Tcp(name, _) if !self.sentinels.is_empty() => (name, master),
            ConnectionAddr::TcpTls { host, .. } if !self.sentinels.is_empty() => {
                (host, master.set_tls_mode(TlsMode::Secure))
            }
            _ => return Client::open(self.server.clone()),
        };
        Sentinel::build(self.sentinels.clone())?.async_master_for(name, Some(&master)).await
    }

    /// In bytes, where it says. 0 is no limit.
    pub(crate) async fn memory_limit(&self) -> RedisResult<Option<u64>> {
        patiently(async {
            let mut connection = self.find().await?.get_multiplexed_async_connection().await?;
            let memory: InfoDict = redis::cmd("INFO").arg("memory").query_async(&mut connection).await?;
            Ok(memory.get("maxmemory"))
        })
        .await
    }
}

pub(super) async fn patiently<T>(work: impl Future<Output = RedisResult<T>>) -> RedisResult<T> {
    tokio::time::timeout(PATIENCE, work).await.map_err(io::Error::from)?
}
