//! The Java that `docs/from-java.md` sets beside its first Rust program.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs java"]
fn the_java_sample_gives_the_answer_and_ends_its_pool() {
    let guide = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/from-java.md");
    let guide = fs::read_to_string(guide).unwrap();
    let (sample, _) = guide.split_once("```java\n").unwrap().1.split_once("```").unwrap();
    let program = format!(
        "import static java.util.concurrent.TimeUnit.SECONDS;
         import java.util.concurrent.*;
         import java.util.concurrent.ThreadPoolExecutor.CallerRunsPolicy;
         class Sample {{
             public static void main(String[] args) throws Exception {{
                 {sample}
                 System.out.print(answer + \" \" + pool.isTerminated());
             }}
         }}"
    );
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("Sample.java");
    fs::write(&source, program).unwrap();
    let output = Command::new("java").arg(&source).output();
    let output = output.expect("`java`, from JDK 17 or later, should be on the PATH");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "42 true", "{errors}");
}
