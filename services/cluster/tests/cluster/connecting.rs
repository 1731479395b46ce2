use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use nkeys::KeyPair;

use crate::support::*;

fn refusal(settings: ClusterSettings) -> String {
    builder(settings, cluster()).boot().unwrap_err().to_string()
}

fn is_up(settings: ClusterSettings) -> bool {
    Node::of(builder(settings, cluster())).cluster().is_up()
}

#[test]
fn a_login_comes_from_the_url_and_a_wrong_one_stops_the_boot_without_being_shown() {
    for (config, right) in [("user: game, password: \"p@ss\"", "game:p%40ss"), ("token: s3cret", "s3cret")] {
        let broker = Nats::with(&format!("authorization {{ {config} }}"));
        let with = |login| {
            let url = format!("nats://{login}@127.0.0.1:{}", broker.port).as_str().into();
            ClusterSettings { url, ..settings(broker.port, "a") }
        };
        assert!(is_up(with(right)));
        let error = refusal(with("game:guess"));
        assert!(error.contains("authorization") && !error.contains("guess"), "{error}");
    }
}

/// A NATS claim, signed as `nsc` would.
fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str) -> String {
    let unlimited = r#""subs":-1,"data":-1,"payload":-1"#;
    let nats =
        format!(r#"{{"type":"{kind}","version":2,{unlimited},"limits":{{{unlimited},"conn":-1,"wildcards":true}}}}"#);
    let claims =
        format!(r#"{{"iat":1,"iss":"{}","sub":"{}","nats":{nats}}}"#, issuer.public_key(), subject.public_key());
    let signed = [r#"{"typ":"JWT","alg":"ed25519-nkey"}"#, &claims].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_credentials_file_signs_in_however_its_lines_end() {
    let operator = KeyPair::new_operator();
    let account = KeyPair::new_account();
    let user = KeyPair::new_user();
    let trusted = jwt(&operator, &operator, "operator");
    let known = jwt(&operator, &account, "account");
    let preload = format!("resolver_preload {{ {}: \"{known}\" }}", account.public_key());
    let broker = Nats::with(&format!("operator: \"{trusted}\"\nresolver: MEMORY\n{preload}"));
    assert!(refusal(settings(broker.port, "a")).contains("authorization"));

    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let text = block("NATS USER JWT", jwt(&account, &user, "user")) + &block("USER NKEY SEED", user.seed().unwrap());
    for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        std::fs::write(broker.file("user.creds"), text).unwrap();
        assert!(is_up(ClusterSettings {
            credentials_file: Some(broker.file("user.creds")),
            ..settings(broker.port, "a")
        }));
    }
}

#[test]
fn tls_needs_a_trusted_broker_and_can_show_a_certificate() {
    let broker = Nats::with("tls { cert_file: server.crt, key_file: server.key, ca_file: ca.pem, verify: true }");
    let url = format!("nats://localhost:{}", broker.port).as_str().into();
    let untrusted = ClusterSettings { url, ..settings(broker.port, "a") };
    assert!(refusal(untrusted.clone()).contains("certificate"));
    let ca_file = Some(broker.file("ca.pem"));
    let certificate_file = Some(broker.file("server.crt"));
    let key_file = Some(broker.file("server.key"));
    assert!(is_up(ClusterSettings { ca_file: ca_file.clone(), certificate_file, key_file, ..untrusted }));

    let plain = Nats::start();
    assert!(refusal(ClusterSettings { ca_file, ..settings(plain.port, "a") }).contains("TLS"));
}

#[test]
fn a_games_seed_does_not_give_two_servers_one_name() {
    let name_after_seeding = || {
        fastrand::seed(1);
        ClusterSettings::default().name
    };
    assert_ne!(name_after_seeding(), name_after_seeding());
}

#[test]
fn mistakes_in_the_set_up_stop_the_boot_by_name() {
    let broker = Nats::start();
    let good = || settings(broker.port, "a");
    assert!(refusal(ClusterSettings { namespace: String::new(), ..good() }).contains("`namespace`"));
    let named = |bytes| ClusterSettings { namespace: "*".repeat(bytes), name: "*".repeat(bytes), ..good() };
    assert!(is_up(named(255)));
    assert!(refusal(named(256)).contains("255 bytes"));
    assert!(refusal(ClusterSettings { url: "http://127.0.0.1".into(), ..good() }).contains("`url`"));
    assert!(refusal(ClusterSettings { ca_file: Some(broker.file("absent.pem")), ..good() }).contains("absent.pem"));
    let error = builder(good(), cluster().share::<Say>().share_named("Chat*").answers::<Who>()).boot().unwrap_err();
    for part in ["shared twice", "\"Chat*\"", "listed twice"] {
        assert!(error.to_string().contains(part), "{error}");
    }
}
