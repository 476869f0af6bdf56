//! Addresses that every mail server reads in the same way.

use lettre::message::Mailbox;

use crate::text::is_plain_line;

/// RFC 5321, 4.5.3.1.3.
const MAX_ADDRESS_BYTES: usize = 254;

#[derive(Clone, Debug)]
pub struct Recipient {
    pub(super) mailbox: Mailbox,
    /// Without its display name, and with its domain in lower case.
    pub bare: String,
}

impl Recipient {
    /// `orders@northwind.test`, or `Orders <orders@northwind.test>`. The error says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if !is_plain_line(text) {
            return Err("has a line break or an invisible character in it");
        }
        let mailbox: Mailbox = text.parse().map_err(|_| "is not one address, such as orders@northwind.test")?;
        let (user, domain) = (mailbox.email.user(), mailbox.email.domain());
        let bare = format!("{user}@{}", domain.to_ascii_lowercase());
        if !bare.is_ascii() {
            return Err("is not ASCII: write an international domain in its xn-- form");
        }
        // Some servers route by these, so such an address could look internal and lead elsewhere.
        if user.contains(['"', '%', '!']) || !is_domain(domain) {
            return Err("must be a plain name at a domain, with no quotes, %, ! or IP address");
        }
        if bare.len() > MAX_ADDRESS_BYTES {
            return Err("is longer than 254 characters");
        }
        if mailbox.name.as_ref().is_some_and(|name| name.contains("=?")) {
            return Err("has an encoded word in its name: write the name as it is to be read");
        }
        Ok(Self { mailbox, bare })
    }
}

pub(super) fn domain_of(bare: &str) -> &str {
    bare.rsplit('@').next().unwrap_or_default()
}

pub fn is_domain(text: &str) -> bool {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    text.split('.').all(is_label) && text.parse::<std::net::IpAddr>().is_err()
}
