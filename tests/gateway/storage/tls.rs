//! Postgres over TLS. Redis's is in `sentinel.rs`.

use super::*;

#[tokio::test]
async fn postgres_is_reached_over_tls_and_only_under_its_own_authority() {
    let (mut stack, authority, port) = (Stack::bare(), Authority::new(), free_port().to_string());
    let identity = write_for_postgres(&stack, "server.pem", &authority.client_pem());
    let rules = write_for_postgres(&stack, "hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    let settings = [("ssl_cert_file", &identity), ("ssl_key_file", &identity), ("hba_file", &rules)]
        .map(|(name, path)| format!("--{name}={}", path.display()));
    let listening = ["--ssl=on", "-h", "127.0.0.1", "-p", &port].map(String::from);
    stack.postgres.restart_with(&[&settings[..], &listening].concat()).unwrap();
    let [trusting, mistaken] = [("own.pem", &authority), ("other.pem", &Authority::new())].map(|(name, authority)| {
        let roots = write_for_postgres(&stack, name, &authority.pem());
        format!("postgres://writgate@127.0.0.1:{port}/postgres?sslmode=verify-full&sslrootcert={}", shown(&roots))
    });

    let stack = stack.with("WRITGATE_DATABASE_URL", mistaken);
    let refused = stack.run(&["migrate"], "");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("certificate"), "{refused:?}");
    let stack = stack.with("WRITGATE_DATABASE_URL", trusting).with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    org.call("k", order()).await.is(200, json!({"outcome": "saved"}));
    assert_eq!(shop.writes().len(), 1);
}
