//! From a connection string to the servers to try, and whom to trust.

use std::path::Path;

use playkernel::ServiceResult;
use playkernel::settings::is_local;
use playkernel_tls::{Identity, Trust};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::{self, Parameters};

/// libpq's parameters that change nothing here: text is always UTF-8, and only a server that takes writes will do.
const IGNORED: [&str; 9] = [
    "client_encoding",
    "fallback_application_name",
    "gssencmode",
    "gsslib",
    "krbsrvname",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
    "target_session_attrs",
];
/// Where libpq's usual builds look when no host is named.
const LOCAL_HOSTS: &str = if cfg!(unix) { "/var/run/postgresql,/tmp" } else { "localhost" };

/// One server.
pub(super) struct Target {
    /// Its host and port, for messages.
    pub(super) name: String,
    pub(super) config: Config,
}

pub(super) fn read(url: &str, ca_file: Option<&Path>) -> ServiceResult<(Vec<Target>, MakeRustlsConnect)> {
    let mut parameters = parameters::parse(url)?;
    parameters.retain(|key, _| !IGNORED.contains(&key.as_str()));
    if let Some(count) = parameters.remove("keepalives_count") {
        parameters.insert("keepalives_retries".into(), count);
    }
    let mode = parameters.remove("sslmode").unwrap_or_default();
    let root_file = parameters.remove("sslrootcert");
    let certificate_file = parameters.remove("sslcert");
    let key_file = parameters.remove("sslkey");

    let mut targets = targets(parameters)?;
    for target in &mut targets {
        target.config.ssl_mode(ssl_mode(&mode, &target.config)?);
    }
    let trust = match (root_file.as_deref(), ca_file) {
        _ if targets.iter().all(|target| target.config.get_ssl_mode() == SslMode::Disable) => Trust::Nobody,
        (Some("system"), _) | (None, None) => Trust::System,
        (Some(file), _) if mode == "verify-full" => Trust::File(file.as_ref()),
        (Some(file), _) => Trust::FileWithAnyName(file.as_ref()),
        (None, Some(file)) if mode == "verify-ca" => Trust::FileWithAnyName(file),
        (None, Some(file)) => Trust::File(file),
    };
    if certificate_file.is_some() != key_file.is_some() {
        return Err("it needs both `sslcert` and `sslkey`, or neither".into());
    }
    let identity = Identity::read(certificate_file.as_ref().map(Path::new), key_file.as_ref().map(Path::new))?;
    Ok((targets, MakeRustlsConnect::new(playkernel_tls::client(trust, identity)?)))
}

fn targets(mut parameters: Parameters) -> ServiceResult<Vec<Target>> {
    let addresses = parameters.remove("hostaddr");
    let hosts = parameters.remove("host").or(addresses.clone()).unwrap_or_else(|| LOCAL_HOSTS.to_owned());
    let ports = parameters.remove("port").unwrap_or_default();
    let ports: Vec<_> = ports.split(',').collect();
    let mut shared = String::new();
    for (key, value) in &parameters {
        shared += &format!("{key}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'"));
    }
    let shared: Config = shared.parse()?;

    let mut targets = Vec::new();
    for (index, host) in hosts.split(',').enumerate() {
        let port = match ports.get(index).copied().unwrap_or(ports[0]) {
            "" => 5432,
            port => port.parse().map_err(|_| "a port is not a number; in a password, write `@` as %40")?,
        };
        // Such a host is the end of a password, which no message may show.
        if host.contains('@') {
            return Err("it has a second `@`; in a password, write that as %40".into());
        }
        let mut config = shared.clone();
        config.host(host).port(port);
        if let Some(address) = addresses.as_ref().and_then(|addresses| addresses.split(',').nth(index)) {
            config.hostaddr(address.parse().map_err(|_| "`hostaddr` is not an IP address")?);
        }
        targets.push(Target { name: format!("{host}:{port}"), config });
    }
    Ok(targets)
}

fn ssl_mode(mode: &str, config: &Config) -> Result<SslMode, &'static str> {
    let is_this_machine = match (config.get_hostaddrs(), config.get_hosts()) {
        ([address], _) => address.is_loopback(),
        (_, [tokio_postgres::config::Host::Tcp(name)]) => is_local(name),
        // A Unix socket never speaks TLS.
        _ => return Ok(SslMode::Disable),
    };
    match mode {
        "disable" => Ok(SslMode::Disable),
        // With these, anyone on the path to another machine could switch TLS off.
        "" | "allow" | "prefer" if is_this_machine => Ok(SslMode::Disable),
        "" | "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
        _ => Err("`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn configs(url: &str) -> Vec<Config> {
        read(url, None).unwrap().0.into_iter().map(|target| target.config).collect()
    }

    #[test]
    fn tls_is_required_for_any_other_machine_unless_the_url_turns_it_off() {
        for (url, modes) in [
            ("postgres://db.example/game", &[SslMode::Require][..]),
            ("postgres://db.example/game?sslmode=prefer", &[SslMode::Require]),
            ("postgres://db.example/game?sslmode=allow", &[SslMode::Require]),
            ("postgres://localhost,db.example/game", &[SslMode::Disable, SslMode::Require]),
            ("postgres://localhost/game?hostaddr=192.0.2.1", &[SslMode::Require]),
            ("postgres://localhost/game?sslmode=verify-full", &[SslMode::Require]),
            ("postgres://db.example/game?sslmode=disable", &[SslMode::Disable]),
            ("postgres://127.0.0.1/game", &[SslMode::Disable]),
        ] {
            assert_eq!(Vec::from_iter(configs(url).iter().map(Config::get_ssl_mode)), modes, "{url}");
        }
    }

    #[test]
    fn both_forms_of_a_connection_string_mean_the_same() {
        let expected = configs(r"user=me@example password = 'it\'s a/b?\\' dbname=game host=::1,localhost port=7,5432");
        assert_eq!(expected[0].get_password(), Some(&br"it's a/b?\"[..]));
        assert_eq!([expected[0].get_ports(), expected[1].get_ports()], [[7], [5432]]);
        for url in [
            "postgresql://me%40example:it's%20a/b?%5C@[::1]:7,localhost/game?target_session_attrs=primary",
            "postgres:///game?user=me@example&password=it's%20a%2Fb%3F%5C&host=::1,localhost&port=7,&gssencmode=disable",
        ] {
            assert_eq!(configs(url), expected, "{url}");
        }
    }

    #[test]
    fn a_wrong_url_is_refused_with_its_cause_and_without_its_password() {
        for (url, cause) in [
            ("mysql://me:hunter2@localhost/game", "postgres://"),
            ("postgres://me:my@hunter2@localhost/game", "%40"),
            ("postgres://me:hunter2@localhost:port/game", "not a number"),
            ("postgres://me:hunter2@localhost/game?sslmode=on", "`sslmode` must be"),
            ("postgres://me:hunter2@localhost/game?sslmod=require", "sslmod"),
            ("postgres://me:hunter2@localhost/game?sslcert=me.pem", "`sslkey`"),
        ] {
            let error = read(url, None).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{url}: {error}");
        }
    }
}
