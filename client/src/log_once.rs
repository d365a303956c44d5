/// Logs a warning when a problem begins or changes, and not each time that it is met.
#[derive(Default)]
pub struct LogOnce(Option<String>);

impl LogOnce {
    /// `None` means that the problem is over.
    pub fn update(&mut self, problem: Option<String>) {
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.0) {
            tracing::warn!("{problem}");
        }
        self.0 = problem;
    }
}
