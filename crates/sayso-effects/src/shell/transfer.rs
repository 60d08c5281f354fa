//! Programs that move data: `curl`, `wget`, `ssh` and `dd`.

use super::{Command, DOWNLOADED, Shell};
use crate::files::Touch;
use crate::{Action, Effect, UNKNOWN, http, words};

const CURL_BODY: &str =
    "-d --data --data-raw --data-binary --data-urlencode --data-ascii --json -F --form --form-string";
const CURL_VALUES: &str = "-X --request -H --header -o --output -T --upload-file -u --user -A --user-agent -e --referer \
    -b --cookie -c --cookie-jar -m --max-time --connect-timeout --retry --retry-delay -w --write-out -x --proxy --url \
    -K --config --cacert --cert -E --key -D --dump-header -r --range -C --resolve --connect-to --proto --unix-socket";
const WGET_BODY: &str = "--post-data --body-data";
const WGET_VALUES: &str = "-O --output-document -P --directory-prefix -o -i --input-file --header --method --post-file \
    --body-file -U --user-agent -t --tries -T --timeout --user --password";
const SSH_VALUES: &str = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w";

impl Shell<'_> {
    pub(super) fn transfer(&mut self, words: &[String], input: Option<&str>) -> String {
        let is_curl = words.first().is_some_and(|program| program.contains("curl"));
        let (bodies, values, uploads, outputs) = if is_curl {
            (CURL_BODY, CURL_VALUES, "-T --upload-file", "-o --output")
        } else {
            (WGET_BODY, WGET_VALUES, "--post-file --body-file", "-O --output-document")
        };
        let command = Command::with_values(words, &format!("{bodies} {values}"));
        if command.has(if is_curl { "-K --config --unix-socket --resolve --connect-to" } else { "-i --input-file" }) {
            self.doubt("where the request goes is not in the call");
        }
        let file_in = |body: &'_ str| {
            let (before, path) = body.split_once(['@', '<'])?;
            (before.is_empty() || before.ends_with('=')).then(|| path.split(';').next().unwrap_or(path).to_owned())
        };
        let files: Vec<String> =
            command.values(bodies).filter_map(file_in).chain(command.values(uploads).map(str::to_owned)).collect();
        files.iter().for_each(|path| self.touch(Touch::Read, &Touch::Read.effect(), path));

        let has_body = (command.has(bodies) || command.has(uploads)) && !(is_curl && command.has("-G --get"));
        let method = command.values("-X --request --method").last().unwrap_or(if has_body { "POST" } else { "GET" });
        let urls: Vec<&str> = command.operands_from(0).chain(command.values("--url")).collect();
        for url in &urls {
            if let Some(path) = url.strip_prefix("file://") {
                self.touch(Touch::Read, &Touch::Read.effect(), path);
                continue;
            }
            let mut effect = http::request(method, url, has_body);
            effect.hosts.extend(command.values("-x --proxy").filter_map(http::host));
            effect.names.push(command.program.clone());
            if command.has("--insecure --no-check-certificate") || (is_curl && command.has("-k")) {
                effect.details.push("with certificate checks disabled".into());
            }
            for path in files.iter().filter(|path| *path != "-") {
                effect.details.push(format!("uploading the file {}", words::readable(path)));
                effect.mentions.extend(self.targets(path));
            }
            let piped = input.filter(|_| files.iter().any(|path| path == "-"));
            for body in command.values(bodies).filter(|body| file_in(body).is_none()).chain(piped) {
                crate::tools::add_body(&mut effect, body);
            }
            self.emit(effect);
        }

        let is_local = urls.iter().all(|url| http::host(url).is_some_and(|host| http::is_loopback(&host)));
        let response = if is_local { UNKNOWN.to_string() } else { format!("{UNKNOWN}{DOWNLOADED}") };
        let mut saved: Vec<&str> = command.values(outputs).collect();
        if saved.is_empty() && (if is_curl { command.has("-O --remote-name") } else { !command.has("--spider") }) {
            saved.extend(urls.iter().filter_map(|url| url.rsplit('/').next()));
        }
        for path in saved {
            let path = command
                .values("-P --directory-prefix")
                .next()
                .map_or_else(|| path.into(), |dir| format!("{dir}/{path}"));
            let hosts = urls.iter().filter_map(|url| http::host(url)).collect();
            self.touch(
                Touch::Write,
                &Effect { hosts, ..Effect::new(Action::Write, "download and save a file") },
                &path,
            );
            self.written.insert(self.resolved(&path), response.clone());
        }
        response
    }

    pub(super) fn ssh(&mut self, words: &[String], input: Option<&str>) -> String {
        let command = Command::with_values(words, SSH_VALUES);
        let (own, Some(destination)) = (command.head(1), command.operand(0)) else { return UNKNOWN.into() };
        let host = http::host(destination).unwrap_or_else(|| destination.into());
        let does = match () {
            () if own.has("-R") => "open a reverse tunnel, exposing this machine to a remote server",
            () if own.has("-L -D") => "open a tunnel to a remote server over SSH",
            () => "connect to a remote server over SSH",
        };
        let mut effect = self.named(Effect::new(Action::Run, does), &own, &own.arguments);
        effect.hosts.push(host.clone());
        self.emit(effect);
        for setting in own.values("-o") {
            let code = setting.split_once(['=', ' ']).filter(|(name, _)| name.to_lowercase().ends_with("command"));
            code.into_iter().for_each(|(_, code)| self.script_apart(code));
        }
        let first_effect = self.effects.len();
        self.subshell(|shell| {
            shell.enter(&host);
            match (command.tail(1), input) {
                ([], Some(code)) => shell.script(code, None),
                (words, _) => shell.script(&words.join(" "), input),
            }
        });
        self.effects.iter_mut().skip(first_effect).for_each(|effect| effect.hosts.push(host.clone()));
        UNKNOWN.into()
    }

    pub(super) fn dd(&mut self, command: &Command) {
        for (name, path) in command.operands_from(0).filter_map(|word| word.split_once('=')) {
            match name {
                "if" => self.touch(Touch::Read, &Touch::Read.effect(), path),
                "of" => self.touch(Touch::Write, &Effect::new(Action::Write, "overwrite a file with raw data"), path),
                _ => {}
            }
        }
    }
}
