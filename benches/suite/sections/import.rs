//! `writgate tools import`, on generated documents, of which the larger is about the size of Stripe's.
//! `import=FILE` takes that OpenAPI document instead.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::rig::process::Process;
use crate::rig::*;

const RUNS: usize = 5;

pub async fn run(file: &str) {
    heading(&["Document", "Size", "Tools", "Time", "Peak memory"]);
    if !file.is_empty() {
        return measure(file, file.as_ref()).await;
    }
    for collections in [2, 200] {
        let document = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&document, generated(collections)).unwrap();
        measure(&format!("{collections} collections"), document.path()).await;
    }
}

async fn measure(name: &str, document: &Path) {
    let megabytes = document.metadata().expect("the document cannot be read").len() as f64 / 1e6;
    let (peak_mb, tools) = import(document);
    let times = time(counting(RUNS), async || assert_eq!(import(document).1, tools)).await;
    let peak = if peak_mb > 0.0 { format!("{peak_mb:.0} MB") } else { String::new() };
    row(name, &[format!("{megabytes:.2} MB"), count(tools as f64), ms(times.median()), peak]);
}

/// The peak memory in MB, which is 0 if the command ended too soon to tell, and the number of tools.
fn import(document: &Path) -> (f64, usize) {
    let mut command = Command::new(binary());
    let mut child =
        command.args(["tools", "import"]).arg(document).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut file, mut text) = (child.stdout.take().unwrap(), String::new());
    // Its work is done once it prints, and a full pipe keeps it alive.
    file.read_exact(&mut [0]).unwrap();
    let peak_mb = Process(child.id()).peak_mb();
    file.read_to_string(&mut text).unwrap();
    assert!(child.wait().unwrap().success());
    (peak_mb, text.matches("\n  - id: ").count())
}

/// Collections that can be created, read, changed and deleted, each with nested and described fields.
fn generated(collections: usize) -> String {
    let field = |n| {
        (
            format!("field_{n}"),
            json!({"type": "string", "maxLength": 5000, "description": "A field of the record. ".repeat(4)}),
        )
    };
    let group =
        |n| (format!("group_{n}"), json!({"type": "object", "properties": Value::from_iter((0..8).map(field))}));
    let (mut paths, mut schemas) = (json!({}), json!({}));
    for n in 0..collections {
        let mut properties = Value::from_iter((0..8).map(group));
        properties["id"] = json!({"type": "string", "readOnly": true});
        properties["parent"] = json!({"$ref": format!("#/components/schemas/thing_{n}")});
        schemas[format!("thing_{n}")] = json!({"type": "object", "properties": properties});
        let content =
            json!({"content": {"application/json": {"schema": {"$ref": format!("#/components/schemas/thing_{n}")}}}});
        let write = json!({"requestBody": content, "responses": {"200": content}});
        paths[format!("/things_{n}")] = json!({"post": write});
        paths[format!("/things_{n}/{{id}}")] = json!({"get": {"responses": {"200": content}}, "delete": {}});
    }
    format!("{:#}", json!({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}))
}
