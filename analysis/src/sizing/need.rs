//! What a container's history asks for, and why, before any rule about its workload.

use super::reason::{Floor, Kept, NoFigure};
use super::setback::Setback;
use super::workload::{Container, Policy, Workload};
use super::{cpu, limit, memory, request};
use crate::readings::Values;

#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// Where there is no figure, the present value stands.
    pub values: Values,
    /// Both requests by its use alone.
    pub cpu: Result<(u64, Option<cpu::Bound>), NoFigure>,
    pub memory: Result<(u64, memory::Base), NoFigure>,
    pub cpu_level: Option<u64>,
    /// Why the memory request is above that.
    pub floor: Option<Floor>,
    /// A lower memory limit is at risk.
    pub least_limit: Option<u64>,
    pub limit_margin_percent: u16,
    pub kept: Option<Kept>,
    /// Present if it decides any of the values, or is still to be undone.
    pub setback: Option<Setback>,
}

impl Default for Need {
    fn default() -> Self {
        Self {
            values: Values::default(),
            cpu: Err(NoFigure::Gone),
            memory: Err(NoFigure::Gone),
            cpu_level: None,
            floor: None,
            least_limit: None,
            limit_margin_percent: 0,
            kept: None,
            setback: None,
        }
    }
}

impl Need {
    pub fn new(workload: &Workload, container: &Container, policy: Policy) -> Self {
        let (present, least) = (container.present, memory::least(workload, container, policy));
        let mut need = Self {
            values: present,
            cpu: cpu::request(workload, container),
            memory: least.map(|least| request::by_use(workload, container, least, policy)),
            cpu_level: cpu::level(workload, container),
            least_limit: least.ok().map(|(least, _)| least),
            limit_margin_percent: limit::margin_percent(workload, container, policy),
            ..Self::default()
        };
        if let Ok((request, _)) = need.cpu {
            need.values.cpu.request = Some(request);
        }
        if let (Ok((by_use, _)), Ok(least)) = (need.memory, least) {
            let (floor, reason) = request::floor(container).filter(|(floor, _)| *floor > by_use).unzip();
            (need.values.memory.request, need.floor) = (floor.or(Some(by_use)), reason);
            (need.values.memory.limit, need.kept) = limit::limit(workload, container, least, policy);
        }
        if let Some(setback) = Setback::find(&container.history.resources) {
            let restored = setback.restore(present, need.values);
            need.setback = (restored != need.values || setback.stands(present)).then_some(setback);
            need.values = restored;
        }
        need
    }
}
