//! The HTML report. With `CHROMIUM` set to a browser's command, the page is also driven in it.

use std::path::Path;
use std::process::{Command, Output};

use highwater_testkit::fixtures;

const NAME: &str = "<img src=x onerror=alert(1)>&.c";
const KERNEL: &str = "void f(int *out) {
  int t[4][8]; /* </script><b id=\"injected\">' */
  for (int x = 0; x < 8; x++) t[1][x] = x;
  for (int x = 0; x < 8; x++) out[0] = t[1][x];
}
";

/// Points at the peak, clicks line 4, and leaves what the page then shows in its title.
const DRIVER: &str = r#"<script>
const text = (part) => [...document.querySelectorAll(part)].map((own) => own.textContent.trim()).join(" ");
const atPeak = text(".readout");
document.querySelector('[data-line="0:4"]').click();
document.title = [atPeak, text(".tick"), text(".current .number"), document.querySelectorAll("img, #injected").length].join("|");
</script>"#;

fn report(directory: &Path, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_highwater"))
        .current_dir(directory)
        .arg("report")
        .args(arguments)
        .output()
        .unwrap()
}

#[test]
fn the_page_is_self_contained_and_keeps_markup_as_text() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(NAME), KERNEL).unwrap();
    let page = String::from_utf8(report(directory.path(), &[NAME]).stdout).unwrap();
    for expected in [
        "<b>32 bytes</b>",
        "&lt;img src=x onerror=alert(1)&gt;&amp;.c",
        "&lt;/script&gt;&lt;b id=",
        "d=\"M0 1h8v1h-8z\"",
        "<b>128 B</b> to <b>32 B</b>",
        "from <b>32 B</b> to <b>4 B</b>, by these steps:</p><p><code>fuse L1 L2",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
    for unexpected in ["<img", "<b id", "href=", "<link", "<script src", "url("] {
        assert!(!page.contains(unexpected), "{unexpected}");
    }

    let Ok(browser) = std::env::var("CHROMIUM") else { return };
    let (path, mut words) = (directory.path().join("page.html"), browser.split_whitespace());
    std::fs::write(&path, page + DRIVER).unwrap();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]);
    command.arg(format!("--user-data-dir={}", directory.path().join("profile").display()));
    let shown = String::from_utf8(command.arg(path).output().unwrap().stdout).unwrap();
    let title = shown.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    assert_eq!(
        title,
        "After operation 8, line 3, when x = 7: 32 B in all, 32 B of t.|8 10 12 14 16|4|0"
    );
}

#[test]
fn two_files_are_compared() {
    let page = report(&fixtures::path("papers"), &["band_separate.c", "band_fused.c"]).stdout;
    let page = String::from_utf8(page).unwrap().replace(" class=\"figure\"", "");
    assert!(page.contains("<code>A</code></td><td>32 KiB</td><td>24.3 KiB</td><td>−7.8 KiB</td>"));
    assert_eq!(page.matches("<article>").count(), 2);
}

#[test]
fn a_part_that_cannot_be_had_gives_its_reason() {
    let page =
        String::from_utf8(report(&fixtures::path("idioms"), &["butterflies.c"]).stdout).unwrap();
    assert!(
        page.contains("data-trace=")
            && page.contains(
                "Not shown: a loop with no counted iterator is not affine (butterflies.c:6)."
            )
    );
}

#[test]
fn the_page_never_replaces_the_source() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("k.c"), KERNEL).unwrap();
    assert_eq!(report(directory.path(), &["k.c", "-o", "./k.c"]).status.code(), Some(2));
    assert_eq!(std::fs::read_to_string(directory.path().join("k.c")).unwrap(), KERNEL);
}
