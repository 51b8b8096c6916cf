//! `check --publish`, in front of the steps of a build.

use std::fs;
use std::net::TcpListener;
use std::path::Path;

use subtarget_testkit::{Port, eventually};

use crate::support::{Run, Server, run, workspace};

fn step(folder: impl AsRef<Path>, server: &str, list: &str, line: &str) -> Run {
    run(
        folder,
        &format!("subtarget check --server {server} --publish {list} --run -- {line}"),
    )
}

fn line_for(folder: impl AsRef<Path>, file: &str, name: &str) -> String {
    let bytes = fs::read(folder.as_ref().join(file)).unwrap();
    format!("blake3:{}/{}  {name}", blake3::hash(&bytes), bytes.len())
}

fn lines(folder: impl AsRef<Path>) -> Vec<String> {
    let list = fs::read_to_string(folder.as_ref().join("list")).unwrap();
    list.lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn each_step_lists_what_it_wrote_and_the_server_comes_to_know_it() {
    let folder = workspace();
    let server = Server::start(&folder, "");
    fs::write(folder.path().join("f.c"), "int main(void) { return 0; }").unwrap();
    fs::write(folder.path().join("options"), "-o 'from file.o'").unwrap();
    for (line, output) in [
        ("cc -c f.c", Some("f.o")),
        ("env X=1 cc -c f.c -ojoined.o -MD -MF f.d", Some("joined.o")),
        ("cc -c f.c @options", Some("from file.o")),
        ("cc -E f.c -o f.i", None),
        ("cc -S f.c", None),
        ("cc -c f.c -o /dev/null", None),
        ("ar qcS libf.a f.o", Some("libf.a")),
        ("ranlib libf.a", Some("libf.a")),
        ("cc -shared -fPIC f.c -Wl,-o,libf.so", Some("libf.so")),
        ("cc f.o", Some("a.out")),
        ("strip a.out", Some("a.out")),
    ] {
        let ran = step(&folder, &server.address, "list", line).expect(0, &[]);
        assert_eq!(ran.stdout + &ran.stderr, "", "{line}");
        let expected = output.map(|file| line_for(&folder, file, file));
        assert_eq!(lines(&folder), Vec::from_iter(expected), "{line}");
        if let Some(file) = output {
            let ask = format!(
                "subtarget inspect --server {} --digests ../list '{file}'",
                server.address
            );
            let node = tempfile::tempdir_in(&folder).unwrap();
            eventually(line, async || run(&node, &ask).status == Some(0)).await;
        }
        fs::remove_file(folder.path().join("list")).unwrap();
    }
    step(&folder, &server.address, "list", "cc -c absent.c -o f.o").expect(1, &[]);
    assert_eq!(lines(&folder), [""; 0]);
}

#[test]
fn parallel_steps_in_several_folders_keep_their_lines_apart() {
    let (folder, closed) = (workspace(), Port::reserve());
    fs::write(folder.path().join("list"), "# without a line end").unwrap();
    let compile = |number: usize| {
        let own = folder.path().join(format!("dir {number}"));
        fs::create_dir(&own).unwrap();
        fs::write(own.join("f.c"), format!("int f = {number};")).unwrap();
        step(&own, &format!("127.0.0.1:{closed}"), "../list", "cc -c f.c").expect(0, &[]);
        line_for(&own, "f.o", &format!("dir {number}/./f.o"))
    };
    let mut expected = std::thread::scope(|scope| {
        let steps = Vec::from_iter((0..8).map(|number| scope.spawn(move || compile(number))));
        Vec::from_iter(steps.into_iter().map(|step| step.join().unwrap()))
    });
    let mut listed = lines(&folder).split_off(1);
    listed.sort();
    expected.sort();
    assert_eq!(listed, expected);
}

#[test]
fn a_server_that_is_down_or_silent_neither_fails_a_step_nor_switches_its_check_off() {
    let folder = workspace();
    fs::write(folder.path().join("f.c"), "int main(void) { return 0; }").unwrap();
    let (closed, silent) = (Port::reserve(), TcpListener::bind("127.0.0.1:0").unwrap());
    for server in [
        format!("127.0.0.1:{closed}"),
        silent.local_addr().unwrap().to_string(),
    ] {
        step(&folder, &server, "list", "cc -c f.c").expect(0, &[]);
        step(&folder, &server, "list", "cc f.o -o app").expect(0, &[]);
        let unsound = "list --baseline rv64gc";
        step(&folder, &server, unsound, "ld.lld app.ll dsp.ll").expect(1, &["dsp.ll needs zba"]);
        assert_eq!(
            lines(&folder).pop().unwrap(),
            line_for(&folder, "app", "app")
        );
    }
    let server = format!("127.0.0.1:{closed}");
    step(&folder, &server, "absent/list", "cc -c f.c")
        .expect(0, &["f.o is not listed: absent/list"]);
    run(&folder, "subtarget check --publish list --run -- cc -c f.c")
        .expect(2, &["needs --server"]);
}

#[tokio::test]
async fn a_thin_archive_is_published_as_its_members() {
    let (folder, node) = (workspace(), tempfile::tempdir().unwrap());
    let server = Server::start(&folder, "");
    fs::write(folder.path().join("f.c"), "int f;").unwrap();
    run(&folder, "cc -c f.c").expect(0, &[]);
    step(&folder, &server.address, "list", "ar csrDT libf.a f.o").expect(0, &[]);
    fs::copy(folder.path().join("list"), node.path().join("list")).unwrap();
    let ask = format!(
        "subtarget inspect --server {} --digests list libf.a",
        server.address
    );
    eventually("the member is known", async || {
        run(&node, &ask).stdout.contains("libf.a(f.o)")
    })
    .await;
}
