//! Requests to JetStream, each one attempt.

use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, RequestErrorKind};
use serde_json::{Value, json};

use super::address::Login;
use super::{Address, Error, Outgoing};

const USUAL_PARTITIONS: u32 = 8;
const TIMEOUT: Duration = Duration::from_secs(4);
/// Two clients have asked for one stream at once.
const NAME_IN_USE: u64 = 10058;
/// Too few servers of a cluster are up.
const NO_PEERS: u64 = 10005;

/// A connection, which mends itself. A clone is the same one.
#[derive(Clone)]
pub struct Connection {
    client: Client,
    address: Address,
}

/// A stream of documents as it was when it was looked at.
#[derive(Debug, Clone)]
pub struct Stream {
    /// Its name.
    pub name: String,
    /// How many partitions it has.
    pub partitions: u32,
    /// How many servers keep it.
    pub replicas: u64,
    /// When it was created, in microseconds since 1970.
    pub created: i64,
    /// The position of the oldest message that it still has.
    pub first: u64,
    /// The position of the newest that it ever had.
    pub last: u64,
    /// Whether messages stay when they are acknowledged or their consumer goes.
    pub keeps_messages: bool,
}

impl Stream {
    /// The subject of one of its partitions.
    pub fn subject(&self, partition: u32) -> String {
        format!("{}.{partition}", self.name)
    }
}

impl Connection {
    /// Connects to one of the servers.
    ///
    /// # Errors
    /// If none answers, or the login or a file is wrong.
    pub async fn open(address: &Address) -> Result<Self, Error> {
        let options = ConnectOptions::new().name("weirline").request_timeout(Some(TIMEOUT));
        let options = options.ping_interval(Duration::from_secs(5));
        let mut options = match address.login.clone() {
            None => options,
            Some(Login::User(name, password)) => options.user_and_password(name, password),
            Some(Login::Token(token)) => options.token(token),
            Some(Login::Credentials(path)) => {
                options.credentials_file(&path).await.map_err(|why| {
                    let (path, why) = (path.display(), why.kind());
                    Error::Fatal(format!("cannot use {path}: {why}; name a .creds file of NATS"))
                })?
            }
        };
        if let Some(ca) = &address.ca {
            options = options.add_root_certificates(ca.clone()).require_tls(true);
        }
        let client = options.connect(&address.servers).await.map_err(|why| match why.kind() {
            ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                Error::Fatal(String::from(match address.login {
                    None => "NATS asks for a login; put `user:password@` or `token@` in the URL",
                    Some(_) => "NATS refused the login; check the user, token or credentials",
                }))
            }
            _ if why.kind() == ConnectErrorKind::Tls || why.to_string().contains("certificate") => {
                Error::Fatal(format!("cannot connect to NATS: {why}; check `ca` and the host name, or use nats:// if it has no TLS"))
            }
            _ => Error::Outage(format!("cannot connect to NATS: {why}; check the URL, and that it runs")),
        })?;
        Ok(Self { client, address: address.clone() })
    }

    /// The client underneath.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Calls JetStream's API at `$JS.API.{path}`.
    ///
    /// # Errors
    /// If it does not answer, or refuses.
    pub async fn call(&self, path: &str, request: Value) -> Result<Value, Error> {
        let payload = if request.is_null() { String::new() } else { request.to_string() };
        self.request(Outgoing::new(format!("$JS.API.{path}"), payload)).await
    }

    /// Gives the message's position once its stream has stored it.
    ///
    /// # Errors
    /// If the stream does not answer, or refuses it.
    pub async fn publish(&self, message: Outgoing) -> Result<u64, Error> {
        let position = self.request(message).await?["seq"].as_u64();
        position.ok_or_else(|| Error::Outage("something that is no stream has answered".into()))
    }

    async fn request(&self, message: Outgoing) -> Result<Value, Error> {
        let Outgoing { subject, headers, payload } = message;
        let reply = match headers.is_empty() {
            true => self.client.request(subject, payload).await,
            false => self.client.request_with_headers(subject, headers, payload).await,
        };
        let reply = reply.map_err(|why| match why.kind() {
            RequestErrorKind::MaxPayloadExceeded => Error::Refused(
                Error::TOO_LARGE,
                format!(
                    "the message is over the {} bytes that NATS takes; raise its `max_payload`",
                    self.client.max_payload()
                ),
            ),
            RequestErrorKind::NoResponders => {
                Error::Outage("JetStream is off, or the stream is gone or has no leader".into())
            }
            _ => Error::Outage(format!("NATS does not answer: {why}")),
        })?;
        let reply: Value = serde_json::from_slice(&reply.payload)
            .map_err(|why| Error::Outage(format!("the reply of NATS is no JSON: {why}")))?;
        let Some(error) = reply.get("error") else { return Ok(reply) };
        let said = format!("JetStream says: {}", error["description"].as_str().unwrap_or("no"));
        Err(match (error["code"].as_u64(), error["err_code"].as_u64().unwrap_or(0)) {
            (Some(503), _) | (_, NAME_IN_USE | NO_PEERS) => Error::Outage(said),
            (_, number) => Error::Refused(number, said),
        })
    }

    /// What JetStream says of the stream that `config` names, which is created if it is missing.
    ///
    /// # Errors
    /// If it can be neither read nor created.
    pub async fn ensure(&self, config: Value) -> Result<Value, Error> {
        let name = config["name"].as_str().unwrap_or_default().to_owned();
        let path = format!("STREAM.INFO.{name}");
        if let Some(info) = Error::allow(Error::NO_STREAM, self.call(&path, Value::Null).await)? {
            return Ok(info);
        }
        match self.call(&format!("STREAM.CREATE.{name}"), config).await {
            // Another process may have been quicker.
            Err(error) => self.call(&path, Value::Null).await.or(Err(error)),
            created => created,
        }
    }

    /// The stream of the address, which is created if it is missing.
    ///
    /// # Errors
    /// If that fails, or its subjects are not the partitions that the address names.
    pub async fn ensure_stream(&self) -> Result<Stream, Error> {
        let (name, partitions) = (self.address.stream(), self.address.partitions);
        let subjects = (0..partitions.unwrap_or(USUAL_PARTITIONS)).map(|it| format!("{name}.{it}"));
        let usual = if self.client.server_info().cluster.is_some() { 3 } else { 1 };
        let config = json!({
            "name": name, "subjects": Vec::from_iter(subjects), "storage": "file",
            "num_replicas": self.address.replicas.unwrap_or(usual), "discard": "new",
        });
        self.read_stream(&self.ensure(config).await?)
    }

    /// The stream of the address.
    ///
    /// # Errors
    /// If there is none, or its subjects are not the partitions that the address names.
    pub async fn stream(&self) -> Result<Stream, Error> {
        let path = format!("STREAM.INFO.{}", self.address.stream());
        self.read_stream(&self.call(&path, Value::Null).await?)
    }

    fn read_stream(&self, info: &Value) -> Result<Stream, Error> {
        let (name, config) = (self.address.stream(), &info["config"]);
        let subjects = config["subjects"].as_array().map_or(&[][..], Vec::as_slice);
        let has = |partition| subjects.contains(&format!("{name}.{partition}").into());
        let partitions = subjects.len() as u32;
        if partitions == 0 || !(0..partitions).all(has) {
            return Err(Error::Fatal(format!(
                "the subjects of the stream `{name}` are not `{name}.0`, `{name}.1` and so on; \
                 list its partitions there, or name a new stream"
            )));
        }
        if let Some(named) = self.address.partitions.filter(|named| *named != partitions) {
            return Err(Error::Fatal(format!(
                "the stream `{name}` has {partitions} partitions, not {named}; another number \
                 would break the order of ids, so say {partitions} or name a new stream"
            )));
        }
        let created = info["created"].as_str().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        Ok(Stream {
            name: name.into(),
            partitions,
            replicas: config["num_replicas"].as_u64().unwrap_or(1),
            created: created.map_or(0, |it| it.as_microsecond()),
            first: info["state"]["first_seq"].as_u64().unwrap_or(0),
            last: info["state"]["last_seq"].as_u64().unwrap_or(0),
            keeps_messages: config["retention"] == "limits",
        })
    }
}
