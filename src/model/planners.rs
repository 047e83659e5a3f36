//! The list of planners.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

/// Calls the macro `$with` on every planner: its variant, then its module in `src/planner`, which is also its name.
macro_rules! each_planner {
    ($with:ident) => {
        $with! {
            Mapreduce mapreduce,
            Mapred mapred,
            Combine combine,
            Spark spark,
            Hive hive,
            Tez tez,
            Nline nline,
            Balanced balanced,
            Iceberg iceberg,
        }
    };
}
pub(crate) use each_planner;

macro_rules! planner_kind {
    ($($kind:ident $name:ident,)*) => {
        /// Whose rule cuts the input.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, ToSchema, clap::ValueEnum)]
        #[schema(rename_all = "lowercase")]
        pub(crate) enum PlannerKind { $($kind,)* }

        impl PlannerKind {
            pub(crate) const ALL: [Self; Self::NAMES.len()] = [$(Self::$kind,)*];
            const NAMES: &[&str] = &[$(stringify!($name),)*];
        }
    };
}
each_planner!(planner_kind);

impl PlannerKind {
    pub(crate) fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl Default for PlannerKind {
    fn default() -> Self {
        Self::ALL[0]
    }
}

impl std::fmt::Display for PlannerKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

// By name in every format, so that stored plans do not depend on the order of the list.
impl Serialize for PlannerKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for PlannerKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let kind = Self::ALL.into_iter().find(|kind| kind.name() == name);
        kind.ok_or_else(|| serde::de::Error::unknown_variant(&name, Self::NAMES))
    }
}
