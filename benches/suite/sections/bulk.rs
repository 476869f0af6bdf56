//! Bulk writes in both modes, through each interface.

use crate::rig::*;

pub async fn run() {
    let (stack, upstream) = (gateway().await, Upstream::start().await);
    let each = json!({"request": {"map": {"body": {"sku": {"source": "item", "path": "$.sku"}}}}});
    let native = json!({"request": {"url": "/batches"}, "behavior": {"bulk": {"results_path": "$.results"}}});
    heading(&["Median", "HTTP", "MCP", "CLI"]);
    for (mode, change) in [("each", each), ("native", native)] {
        let bulk = json!({"items_path": "$.lines", "key_path": "$.sku", "mode": mode, "review_above": 1000});
        let org = ordering(&stack, &upstream, &[json!({"behavior": {"bulk": bulk}}), change]).await;
        for items in [10, 100, 1000] {
            let mut cells = Vec::new();
            for (_, interface) in Interface::ALL {
                let (agent, before) =
                    (Agent::new(&org, interface, "order", tools::with_lines(items)), upstream.writes());
                let times = repeat([agent], lasting(seconds(1.5)), async |agent, _| {
                    let mut envelope = agent.call(rand::random()).await;
                    // Over MCP a call waits for only 4 s.
                    while envelope["status"] == "executing" {
                        let path = format!("/v1/operations/{}", envelope["id"].as_str().unwrap());
                        envelope = org.send("GET", &path, &org.agent, json!({})).await.body;
                    }
                    assert_eq!(envelope["outcome"], "saved");
                })
                .await;
                assert_eq!(upstream.writes() - before, times.count() * if mode == "each" { items } else { 1 });
                cells.push(ms(times.median()));
            }
            row(&format!("`{mode}`, {} items", count(items as f64)), &cells);
        }
    }
}
