//! How the console's files are served. `console-tests/` runs them in a browser.

use std::fs;

use super::{Client, serve};

#[test]
fn every_file_is_served_without_a_token_and_under_the_policy() {
    let served = serve();
    let nobody = Client::new(served.client.address);
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/console")).unwrap();
    // Only the type checker reads these.
    let is_types =
        |file: &fs::DirEntry| ["types.js", "answers.d.ts"].iter().any(|it| file.file_name() == *it);
    for file in files.map(Result::unwrap).filter(|file| !is_types(file)) {
        let name = file.file_name().into_string().unwrap();
        for path in [format!("/console/{name}"), format!("/?file={name}")] {
            let reply = nobody.get(&path);
            assert_eq!(reply.body, fs::read_to_string(file.path()).unwrap(), "{path}");
            assert!(reply.head.contains("content-security-policy: default-src 'none'"), "{path}");
        }
    }
    assert!(nobody.get("/").head.contains("content-type: text/html"));
    nobody.get("/console/missing.js").is_refusal(404, "not-found", "no such file");
    nobody.header("Host", "other.example").get("/").is_refusal(403, "forbidden", "Host");
}
