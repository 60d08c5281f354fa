//! Follows `cd`, `pushd` and `popd`, which may fail.

use super::{Command, Shell};
use crate::{Action, UNKNOWN};

const MAX_PUSHED: usize = 64;

impl Shell<'_> {
    pub(crate) fn change_dir(&mut self, dir: &str) {
        let dir = if dir == "-" { self.scope.previous_dir.take() } else { Some(self.resolved(dir)) };
        self.scope.previous_dir = Some(std::mem::replace(&mut self.scope.dir, dir.unwrap_or_else(|| UNKNOWN.into())));
    }

    pub(super) fn push_dir(&mut self, command: &Command) {
        if self.scope.pushed_dirs.len() == MAX_PUSHED {
            self.scope.pushed_dirs.remove(0);
        }
        self.scope.pushed_dirs.push(self.scope.dir.clone());
        self.change_dir(command.operand(0).unwrap_or(UNKNOWN.encode_utf8(&mut [0; 4])));
    }

    pub(super) fn pop_dir(&mut self) {
        let dir = self.scope.pushed_dirs.pop().unwrap_or_else(|| UNKNOWN.into());
        self.change_dir(&dir);
    }

    /// Whether the disk shows that the last `cd` fails.
    pub(super) fn is_in_missing_dir(&self) -> bool {
        let may_be_made = self.effects.iter().rev().take(100).any(|effect| effect.action == Action::Write);
        self.scope.remote.is_none()
            && !self.scope.dir.contains(UNKNOWN)
            && self.place.is_dir(&self.place.cwd)
            && !self.place.is_dir(&self.scope.dir)
            && !may_be_made
    }
}
