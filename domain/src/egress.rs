//! Which addresses an outbound connection may reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, LazyLock};

use ipnet::IpNet;
use url::{Host, Url};

/// IANA's special-purpose ranges that are not globally reachable, and multicast.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
     192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
     ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1"
        .split_whitespace()
        .map(|range| range.parse().expect("a valid range"))
        .collect()
});

/// Public addresses, and the ranges that the operator has listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EgressFilter {
    allowed: Arc<[IpNet]>,
}

impl EgressFilter {
    pub fn allowing(allowed: Vec<IpNet>) -> Self {
        Self { allowed: allowed.into() }
    }

    pub fn also_allowing(&self, more: &[IpNet]) -> Self {
        Self::allowing([&self.allowed[..], more].concat())
    }

    pub fn permits(&self, address: IpAddr) -> bool {
        let address = match address {
            IpAddr::V6(v6) => embedded_ipv4(v6).map_or(address, IpAddr::V4),
            IpAddr::V4(_) => address,
        };
        let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        is_in(&self.allowed) || !is_in(&NOT_PUBLIC)
    }

    /// Judges an address that is written out in a URL. Names are judged when they are resolved.
    pub fn permits_literal(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.permits(address.into()),
            Some(Host::Ipv6(address)) => self.permits(address.into()),
            Some(Host::Domain(_)) | None => true,
        }
    }
}

/// Mapped and NAT64 addresses lead to the IPv4 address in their last 32 bits.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let leads_to_ipv4 = matches!(address.segments(), [0, 0, 0, 0, 0, 0xffff, _, _] | [0x64, 0xff9b, 0, 0, 0, 0, _, _]);
    leads_to_ipv4.then(|| Ipv4Addr::from_bits(address.to_bits() as u32))
}

/// Nothing unless it is an absolute `http` or `https` address.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether an address names this machine, without asking DNS.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permitted(filter: &EgressFilter, addresses: &'static str) -> Vec<&'static str> {
        addresses.split_whitespace().filter(|address| filter.permits(address.parse().unwrap())).collect()
    }

    #[test]
    fn only_public_addresses_pass_by_default() {
        let private = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 169.254.169.254 172.31.0.1 192.168.1.1 \
                       198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 \
                       64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::1 2001::1 fc00::1 fd00:ec2::254 fe80::1 ff02::1";
        assert_eq!(permitted(&EgressFilter::default(), private), [""; 0]);
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 ::ffff:1.1.1.1 64:ff9b::101:101 2606:4700::1111";
        assert_eq!(permitted(&EgressFilter::default(), public).len(), 7);
    }

    #[test]
    fn a_listed_range_passes_and_no_other() {
        let filter = EgressFilter::allowing(vec!["10.1.0.0/16".parse().unwrap()]);
        assert_eq!(permitted(&filter, "10.1.2.3 10.2.0.1 ::ffff:10.1.2.3 127.0.0.1"), ["10.1.2.3", "::ffff:10.1.2.3"]);
    }

    #[test]
    fn every_spelling_of_a_literal_is_judged() {
        for url in ["http://2130706433/", "http://0x7f.1/", "http://127.1/", "http://[::ffff:7f00:1]/"] {
            assert!(!EgressFilter::default().permits_literal(&url.parse().unwrap()), "{url}");
        }
    }
}
