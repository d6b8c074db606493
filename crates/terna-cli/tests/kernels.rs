//! `terna run` and `terna explain`, as a user meets them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use terna::kernel::{Array, Backend};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn command(directory: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_terna"));
    command.current_dir(directory).args(line.split(' ').map(|word| word.trim_matches('\'')));
    command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

/// The exit status, standard output and standard error.
fn terna(directory: &Path, line: &str) -> (i32, String, String) {
    let output = command(directory, line).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), out, err)
}

/// A directory with `k.py` in it.
fn workshop() -> TempDir {
    let directory = TempDir::new().unwrap();
    let source = "
def echo(x, y=None):
    return x, y

def double(xs):
    for i in range(len(xs)):
        xs[i] *= 2
    return xs[::-1]

def first(xs):
    return xs[0]
";
    fs::write(directory.path().join("k.py"), source).unwrap();
    directory
}

#[test]
fn the_manual_is_true() {
    let manual = fs::read_to_string(root().join("docs/cli.md")).unwrap();
    let sessions = manual.split("```console").skip(1).map(|it| it.split_once("```").unwrap().0);
    let has_avx2 = Backend::available().any(|backend| backend == Backend::Avx2);
    for example in sessions.flat_map(|session| session.split("$ terna ").skip(1)) {
        let (line, expected) = example.split_once('\n').unwrap();
        if has_avx2 || !line.contains("avx2") {
            let (_, out, err) = terna(&root(), line);
            assert_eq!(out + &err, expected, "{line}");
        }
    }
}

#[test]
fn each_example_runs_as_it_says() {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("examples")).unwrap();
    let examples = fs::read_dir(root().join("examples")).unwrap().map(|it| it.unwrap().path());
    for path in examples.filter(|path| path.extension().is_some_and(|it| it == "py")) {
        let text = fs::read_to_string(&path).unwrap();
        fs::write(directory.path().join("examples").join(path.file_name().unwrap()), &text)
            .unwrap();
        let line = text.lines().find_map(|line| line.strip_prefix("terna ")).unwrap();
        let (status, out, err) = terna(directory.path(), line);
        assert!(status == 0 && !out.is_empty(), "{line}: {err}");
        assert_eq!(
            err.contains("without the vectoriser"),
            line.contains("--time"),
            "{line}: {err}"
        );
    }
}

#[test]
fn argmin_finds_the_least_of_a_million() {
    let directory = workshop();
    let line = format!(
        "run {}/examples/argmin.py random:float32:1000000 --save xs=xs.npy",
        root().display()
    );
    let (_, out, _) = terna(directory.path(), &line);
    let xs = Array::from_npy(&fs::read(directory.path().join("xs.npy")).unwrap()).unwrap();
    let xs: Vec<f32> = xs.to_vec().unwrap();
    let least = (0..xs.len()).min_by(|&a, &b| xs[a].total_cmp(&xs[b])).unwrap();
    assert_eq!(out, format!("{least}\n"));
}

#[test]
fn arguments() {
    let directory = workshop();
    for (words, expected) in [
        ("-3 1_000", "(-3, 1000)"),
        ("-1e-7 True", "(-1e-07, True)"),
        ("y=-inf None", "(None, -inf)"),
        ("-inf -.5", "(-inf, -0.5)"),
        (
            "float32:0.1 uint64:18446744073709551615",
            "(np.float32(0.1), np.uint64(18446744073709551615))",
        ),
        ("[1,2.5,] [True]", "(array([1. , 2.5]), array([ True]))"),
        (
            "int8:[[1,-2]] zeros:uint8:1x2",
            "(array([[ 1, -2]], dtype=int8), array([[0, 0]], dtype=uint8))",
        ),
        ("[]", "(array([], dtype=float64), None)"),
    ] {
        let line = format!("run k.py:echo {words}");
        assert_eq!(terna(directory.path(), &line), (0, format!("{expected}\n"), String::new()));
    }
}

#[test]
fn bad_input_names_its_cause() {
    let directory = workshop();
    fs::write(directory.path().join("syntax.py"), "def f(:\n").unwrap();
    fs::write(directory.path().join("latin.py"), b"# gr\xf6\xdfe\n").unwrap();
    fs::write(directory.path().join("text.npy"), "1,2,3,4,5,6,7,8,9").unwrap();
    for (words, cause) in [
        ("none.py", "cannot read none.py"),
        ("latin.py", "line 1 is not UTF-8"),
        ("k.py:double [1] --save xs=out.npy --save return=out.npy", "saved twice"),
        ("syntax.py", "syntax.py:1"),
        ("k.py 1", "several functions"),
        ("k.py:ecko 1", "no function `ecko`; it has echo, double, first"),
        ("k.py:echo", "needs an argument for `x`"),
        ("k.py:echo 1 2 3", "too many arguments"),
        ("k.py:echo 1 z=2", "no parameter `z`"),
        ("k.py:echo 1 x=2", "`x` twice"),
        ("k.py:echo one", "`one` is not a number"),
        ("k.py:echo 9223372036854775808", "does not fit"),
        ("k.py:echo uint8:256", "256 is not a uint8"),
        ("k.py:echo [1,", "not closed"),
        ("k.py:echo [[1],[2,3]]", "not all of one length"),
        ("k.py:echo random:float16:3", "`float16` is not a dtype"),
        ("k.py:echo random:float32", "random:DTYPE:SHAPE"),
        ("k.py:echo zeros:int8:-1", "not a shape"),
        ("k.py:echo zeros:int64:1000000000x1000000000", "too large"),
        ("k.py:echo text.npy", "no valid .npy header"),
        ("k.py:echo 1 --save x=out.npy", "not an array"),
        ("k.py:double [1] --save xs=nowhere/out.npy", "cannot write nowhere/out.npy"),
        ("k.py:first 3", "k.py:11"),
        ("k.py:first [] --save xs=out.npy", "IndexError"),
    ] {
        let (status, out, err) = terna(directory.path(), &format!("run {words}"));
        assert!(status == 1 && out.is_empty() && err.contains(cause), "{words}: {status} {err}");
        assert!(!err.contains('\x1b'), "colour in a pipe");
    }
    assert!(!directory.path().join("out.npy").exists());
    for line in ["run", "run k.py --save x", "run k.py --skip nothing", "explain k.py --time"] {
        assert_eq!(terna(directory.path(), line).0, 2, "{line}");
    }
}

#[test]
fn saving_leaves_inputs_alone() {
    let directory = workshop();
    let (path, read) = (directory.path(), |name| fs::read(directory.path().join(name)).unwrap());
    assert_eq!(terna(path, "run k.py:double int16:[1,2] --save xs=a.npy --time").1, "[4 2]\n");
    let before = read("a.npy");
    assert_eq!(terna(path, "run k.py:double a.npy --save xs=b.npy --save return=c.npy").0, 0);
    assert_eq!(Array::from_npy(&read("b.npy")).unwrap().to_vec(), Some(vec![4_i16, 8]));
    assert_eq!(Array::from_npy(&read("c.npy")).unwrap().to_vec(), Some(vec![8_i16, 4]));
    for line in ["run k.py:double a.npy --save xs=./a.npy", "explain k.py:double a.npy --html k.py"]
    {
        assert!(terna(path, line).2.contains("is an input"));
    }
    assert_eq!(read("a.npy"), before);
}

#[test]
fn explain_shows_its_work() {
    let directory = workshop();
    let (status, out, _) = terna(directory.path(), "explain k.py:double [1] --ir --html k.html");
    assert!(
        status == 0 && out.contains("k.py:6: for i in") && out.contains("# vectorize"),
        "{out}"
    );
    assert!(fs::read_to_string(directory.path().join("k.html")).unwrap().contains("xs[i] *= 2"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let directory = workshop();
    for line in ["run k.py:echo 1", "explain k.py:double [1] --ir", "completions zsh"] {
        let writer = std::io::pipe().unwrap().1;
        let output =
            command(directory.path(), line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}");
    }
}

#[test]
fn every_command_has_an_example_and_completes() {
    let (overview, script) = (terna(&root(), "--help").1, terna(&root(), "completions bash").1);
    let list = overview.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    for name in
        list.lines().filter_map(|line| line.split_whitespace().next()).filter(|it| *it != "help")
    {
        assert!(
            terna(&root(), &format!("help {name}")).1.contains(&format!("  terna {name} ")),
            "{name}"
        );
        assert!(script.contains(name), "{name}");
    }
    assert_eq!(terna(&root(), "--version").1, concat!("terna ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn errors_can_be_in_colour() {
    let directory = workshop();
    let output = command(directory.path(), "run k.py:first 3").env("CLICOLOR_FORCE", "1").output();
    assert!(output.unwrap().stderr.starts_with(b"\x1b["));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_in_a_browser() {
    let directory = workshop();
    let source =
        "def f(xs):  # <img src=x onerror=document.title='broken'>\n    return xs[0] + 1\n";
    fs::write(directory.path().join("f.py"), source).unwrap();
    assert_eq!(terna(directory.path(), "explain f.py [1] --html f.html").0, 0);
    let clicks = r##"<script>
        [...document.querySelectorAll("button")].find((it) => it.innerText == "front end").click();
        document.querySelector("#source [data-number='2']").click();
        const chosen = [...document.querySelectorAll("article:not([hidden]) .chosen")];
        document.body.dataset.found = chosen.some((line) => line.textContent.includes("load"));
    </script>"##;
    let page = directory.path().join("f.html");
    fs::write(&page, fs::read_to_string(&page).unwrap() + clicks).unwrap();
    // Chromium does not start as root with its sandbox on.
    let is_root = std::os::unix::fs::MetadataExt::uid(&page.metadata().unwrap()) == 0;
    let browser = Command::new("chromium")
        .args(["--headless", "--disable-background-networking", "--dump-dom"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", directory.path().join("profile").display()))
        .arg(page)
        .output();
    let page = String::from_utf8(browser.unwrap().stdout).unwrap();
    assert!(
        page.contains(r#"data-found="true""#) && page.contains("<title>f(xs: int64[:])"),
        "{page}"
    );
    assert!(!page.contains("<img"));
}
