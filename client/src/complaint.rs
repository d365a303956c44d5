/// Trouble that is logged when it begins, not each time it is met.
#[derive(Default)]
pub struct Complaint(Option<String>);

impl Complaint {
    pub fn update(&mut self, trouble: Option<String>) {
        if let Some(trouble) = trouble.as_ref().filter(|_| trouble != self.0) {
            tracing::warn!("{trouble}");
        }
        self.0 = trouble;
    }
}
