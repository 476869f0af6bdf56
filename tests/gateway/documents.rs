//! Every tool file that the project shows compiles without a warning, and fits the schema for editors.

use std::fs;
use std::path::Path;

use writgate_domain::compile::{Catalog, compile, file_schema};
use writgate_domain::document::{Problems, parse};

#[test]
fn examples_and_the_docs_tool_files_compile() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = ["examples", "docs"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap())
        .map(|entry| entry.unwrap().path());
    let (mut count, schema) = (0, jsonschema::validator_for(&file_schema()).unwrap());
    for path in paths.chain([root.join("README.md")]) {
        let files = match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") => vec![fs::read_to_string(&path).unwrap()],
            Some("md") => {
                let text = fs::read_to_string(&path).unwrap();
                let blocks = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
                blocks.filter(|block| block.lines().any(|line| line == "tools:")).map(str::to_owned).collect()
            }
            _ => continue,
        };
        for file in files {
            let compiled = compile(file.as_bytes(), &Catalog::default(), None)
                .unwrap_or_else(|faults| panic!("{path:?}: {:#?}", faults.errors));
            assert!(compiled.warnings.is_empty(), "{path:?}: {:#?}", compiled.warnings);
            let written = parse(file.as_bytes(), &Problems::default()).unwrap().to_json();
            let faults = Vec::from_iter(schema.iter_errors(&written).map(|it| format!("{}: {it}", it.instance_path())));
            assert!(faults.is_empty(), "{path:?}: {faults:#?}");
            count += 1;
        }
    }
    assert!(count >= 8, "only {count} files were found");
}
