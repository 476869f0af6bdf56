use crate::support::*;

#[tokio::test]
async fn a_write_in_doubt_is_logged_as_json_with_its_request_and_operation() {
    let stack = Stack::bare().with("WRITGATE_LOG", "writgate=info").with_replica(&["serve"]);
    let (org, shop) = start_on(&stack, &[]).await;
    let call = async |key: &str, id: &str| {
        let body = json!({"arguments": {"customer": format!("private {key}")}}).to_string();
        Answer::of(org.call_request("order", key, 50).header("x-request-id", id).body(body)).await
    };
    let plain = call("plain", &"x".repeat(200)).await;
    assert_eq!(plain.headers["x-request-id"].len(), 32);
    shop.script([Way::Lose]);
    let lost = call("lost", r#"req-"7""#).await;
    assert_eq!(lost.headers["x-request-id"], r#"req-"7""#);

    eventually("the line", async || stack.log().contains(&lost.string("/id"))).await;
    let log = stack.log();
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let line = lines.iter().find(|line| line["operation_id"] == lost["id"]).unwrap();
    assert_eq!([&line["span"]["request_id"], &line["outcome"], &line["tool"]], [r#"req-"7""#, "unknown", "order"]);
    assert!(!log.contains(&plain.string("/id")) && !log.contains("private"), "{log}");
}
