//! Settings, read from the environment. An empty value counts as not set.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::time::Duration;

use clap::ValueEnum;
use ipnet::IpNet;
use tracing_subscriber::filter::Targets;
use url::Url;
use writgate_domain::egress::{EgressFilter, web_address};
use writgate_engine::{Error, Mailer, MasterKey, RedisAddress, Result, Settings};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8080";
const DEFAULT_SENDS_IN_FLIGHT: usize = 256;
/// Five tenants' worth. With it, 10,000 waiting callers fit in 300 MB.
const DEFAULT_SHARED_SENDS: usize = 1280;
const DEFAULT_RETENTION: Duration = Duration::from_hours(90 * 24);

/// Where the data is: from the environment, or in a private folder.
pub struct Backing {
    pub database_url: String,
    pub redis: Option<RedisAddress>,
    pub master_key: MasterKey,
    /// Ranges that may be reached beside those of `WRITGATE_EGRESS_ALLOW`.
    pub also_allowed: Vec<IpNet>,
}

impl Backing {
    pub fn from_environment() -> Result<Self> {
        Ok(Self {
            database_url: database_url()?,
            redis: redis()?,
            master_key: require(
                "WRITGATE_MASTER_KEY",
                "make one with `openssl rand -base64 32`, and keep it: it encrypts every secret",
            )?
            .parse::<MasterKey>()?
            .with_spare(get("WRITGATE_SPARE_MASTER_KEY").as_deref())?,
            also_allowed: Vec::new(),
        })
    }

    pub fn settings(self, listening_on: Option<SocketAddr>) -> Result<Settings> {
        let mut allowed = list("WRITGATE_EGRESS_ALLOW", "a range such as 10.0.0.0/8", |text| {
            text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        })?;
        allowed.extend(self.also_allowed);
        let count = |name, default| {
            let given = parsed(name, "a whole number above 0", NonZeroUsize::from_str);
            given.map(|count| count.map_or(default, |count| count.get().min(1 << 20)))
        };
        Ok(Settings {
            database_url: self.database_url,
            master_key: self.master_key,
            redis: self.redis,
            public_url: public_url(listening_on)?,
            egress: EgressFilter::allowing(allowed),
            proxies: list("WRITGATE_EGRESS_PROXIES", "an address such as http://proxy.internal:3128", Url::parse)?,
            max_sends_in_flight: count("WRITGATE_MAX_SENDS_IN_FLIGHT", DEFAULT_SENDS_IN_FLIGHT)?,
            max_shared_sends: count("WRITGATE_MAX_SHARED_SENDS", DEFAULT_SHARED_SENDS)?,
            retention: parsed("WRITGATE_RETENTION", "a duration such as 90d", |text| {
                writgate_domain::time::duration(text).ok_or("it needs a unit in lower case")
            })?
            .unwrap_or(DEFAULT_RETENTION),
            mailer: get("WRITGATE_SMTP_URL")
                .map(|url| Mailer::new(&url, &require("WRITGATE_MAIL_FROM", "mail needs a sender")?))
                .transpose()?,
            operator_key: parsed("WRITGATE_OPERATOR_KEY", "made with `openssl rand -base64 32`", |key| {
                (key.len() >= 32).then(|| key.to_owned()).ok_or("it has fewer than 32 characters")
            })?,
            allows_sign_up: parsed("WRITGATE_SIGN_UP", "true or false", |text| text.to_lowercase().parse::<bool>())?
                .unwrap_or(false),
            is_traced: is_traced()?,
        })
    }
}

pub fn database_url() -> Result<String> {
    require(
        "WRITGATE_DATABASE_URL",
        "set it to postgres://USER:PASSWORD@HOST/DATABASE, or use `writgate dev`, which needs no settings",
    )
}

fn redis() -> Result<Option<RedisAddress>> {
    let sentinels = list("WRITGATE_REDIS_SENTINELS", "an address", String::from_str)?;
    let url = match sentinels.is_empty() {
        true => get("WRITGATE_REDIS_URL"),
        false => Some(require("WRITGATE_REDIS_URL", "with sentinels, set it to redis://NAME, the master's name")?),
    };
    url.map(|url| RedisAddress::new(&url, &sentinels)).transpose()
}

pub fn listen() -> Result<Option<SocketAddr>> {
    address("WRITGATE_LISTEN")
}

pub fn metrics_listen() -> Result<Option<SocketAddr>> {
    address("WRITGATE_METRICS_LISTEN")
}

fn address(name: &str) -> Result<Option<SocketAddr>> {
    let first = |text: &str| text.to_socket_addrs()?.next().ok_or(std::io::Error::from(std::io::ErrorKind::NotFound));
    parsed(name, "an address and port such as 127.0.0.1:8080", first)
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

/// It is added to a filter that lets warnings through.
pub fn log_filter() -> Result<Targets> {
    let filter = |wanted: &str| format!("warn,sqlx=error,rmcp=error,{wanted}").parse::<Targets>();
    let given = parsed("WRITGATE_LOG", "a filter such as writgate=debug", filter)?;
    Ok(given.unwrap_or_else(|| filter("writgate=info").expect("it is fixed")))
}

fn is_traced() -> Result<bool> {
    let collector = |text: &str| {
        let url = web_address(text).filter(|url| !url.authority().contains('@'));
        url.ok_or("a credential goes in OTEL_EXPORTER_OTLP_HEADERS")
    };
    let [general, own] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .map(|name| parsed(name, "an address such as http://collector:4318, with no password", collector));
    Ok(general?.or(own?).is_some() && !get("OTEL_SDK_DISABLED").is_some_and(|it| it.eq_ignore_ascii_case("true")))
}

pub fn log_format() -> Result<Option<LogFormat>> {
    parsed("WRITGATE_LOG_FORMAT", "json or text", |text| LogFormat::from_str(text, true))
}

fn public_url(listening_on: Option<SocketAddr>) -> Result<String> {
    let origin = |text: &str| match Url::parse(text).map_err(|error| error.to_string())? {
        url if matches!(url.scheme(), "http" | "https") && url.path() == "/" => Ok(url.origin().ascii_serialization()),
        _ => Err("it has another scheme, or a path".to_owned()),
    };
    let derived = || match listening_on {
        Some(address) if address.ip().is_unspecified() => format!("http://localhost:{}", address.port()),
        Some(address) => format!("http://{address}"),
        None => format!("http://{DEFAULT_LISTEN}"),
    };
    Ok(parsed("WRITGATE_PUBLIC_URL", "an address such as https://writgate.example.com", origin)?
        .unwrap_or_else(derived))
}

pub fn get(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn require(name: &str, advice: &str) -> Result<String> {
    get(name).ok_or_else(|| Error::Setting(format!("{name} is not set: {advice}")))
}

fn parsed<T, E: Display>(name: &str, wanted: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
    get(name)
        .map(|text| parse(&text).map_err(|error| Error::Setting(format!("{name} must be {wanted}: {error}"))))
        .transpose()
}

fn list<T, E: Display>(name: &str, each: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Vec<T>> {
    let parse_all = |text: &str| text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(&parse).collect();
    Ok(parsed(name, &format!("a list with commas, each {each}"), parse_all)?.unwrap_or_default())
}
