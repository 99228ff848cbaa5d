//! Keeps a URL that came from a document away from the machine's own networks.

use std::net::{IpAddr, Ipv4Addr};
use std::str::FromStr;

use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use serde::{Deserialize, Deserializer};

use crate::Lasting;
use crate::parameters::from_text;

/// A host that the pipeline file lists, on one port or on any.
#[derive(Clone)]
pub(super) struct ListedHost {
    host: String,
    port: Option<u16>,
}

impl ListedHost {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self { host: url.host_str()?.to_owned(), port: url.port_or_known_default() })
    }

    pub fn covers(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host)
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
    }
}

impl FromStr for ListedHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(&format!("http://{text}"))
            .ok()
            .filter(|_| !text.contains(['/', '*', '@', '?', '#']));
        let has_port = text.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        let listed = url
            .as_ref()
            .and_then(Self::of)
            .map(|it| Self { port: it.port.filter(|_| has_port), ..it });
        listed.ok_or_else(|| {
            format!(
                "`{text}` is not a host; write one such as `wiki.example.org` or `localhost:8080`"
            )
        })
    }
}

impl<'de> Deserialize<'de> for ListedHost {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "a host such as `localhost:8080`")
    }
}

fn refusal(host: &str) -> Lasting {
    Lasting(format!(
        "`{host}` is a loopback, private or link-local address, which a document may not lead to; \
         if it is yours, list it in `allow_hosts`"
    ))
}

/// Checks a host that is written as an address, for which no resolver is asked.
pub(super) fn check_literal(url: &Url) -> Result<(), Lasting> {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(address) if !is_public(address) => Err(refusal(host)),
        _ => Ok(()),
    }
}

/// Passes on only the public addresses that `R` finds. The connection is made to those very
/// addresses, so a name cannot change its answer between the check and the use.
pub(super) struct PublicOnly<R>(pub R);

impl<R: Resolve> Resolve for PublicOnly<R> {
    fn resolve(&self, name: Name) -> Resolving {
        let host = name.as_str().to_owned();
        let found = self.0.resolve(name);
        Box::pin(async move {
            let public = Vec::from_iter(found.await?.filter(|found| is_public(found.ip())));
            if public.is_empty() {
                return Err(refusal(&host).into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

/// The operating system's resolver.
pub(super) struct System;

impl Resolve for System {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(Vec::from_iter(found).into_iter()) as Addrs)
        })
    }
}

fn is_public(address: IpAddr) -> bool {
    let embedded = |high: u16, low: u16| {
        is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 0, 0, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // Mapped, NAT64 and 6to4 addresses lead to the IPv4 address that they hold.
            [0, 0, 0, 0, 0, 0xffff, high, low]
            | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => embedded(high, low),
            // Teredo hides one.
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use std::net::{SocketAddr, TcpListener};

    use super::*;
    use crate::http;

    #[test]
    fn addresses_are_told_apart_in_every_spelling() {
        let refused =
            |host| check_literal(&Url::parse(&format!("http://{host}/")).unwrap()).is_err();
        let own = "127.0.0.1 127.1 0x7f.1 2130706433 0177.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 \
                   169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 [::1] [::] [fe80::1] [fd00::1] \
                   [::ffff:127.0.0.1] [::127.0.0.1] [64:ff9b::a00:1] [2002:a00:1::]";
        own.split_whitespace().for_each(|host| assert!(refused(host), "{host}"));
        let public =
            "192.0.2.1 172.32.0.1 100.128.0.1 [2001:db8::1] [::ffff:192.0.2.1] example.org";
        public.split_whitespace().for_each(|host| assert!(!refused(host), "{host}"));
    }

    struct StandIn(SocketAddr);

    impl Resolve for StandIn {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(std::future::ready(Ok(Box::new([self.0].into_iter()) as Addrs)))
        }
    }

    #[test]
    fn a_name_that_resolves_to_loopback_is_never_connected_to() {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let address = server.local_addr().unwrap();
        let client = http::client().dns_resolver(PublicOnly(StandIn(address))).build().unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let request =
            async { client.get(format!("http://inside.test:{}/", address.port())).send().await };
        let error = runtime.block_on(request).unwrap_err();
        assert!(http::root_cause(&error).is::<Lasting>(), "{error:?}");
        assert!(server.accept().is_err());
    }
}
