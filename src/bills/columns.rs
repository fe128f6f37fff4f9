//! The columns of AWS's three billing exports, and the formula that turns one line into an amortized cost.

/// The columns that tagwright uses. A report needs only the first seven, unless one of its lines needs another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Month,
    Account,
    Service,
    Resource,
    LineType,
    Currency,
    Cost,
    Operation,
    ReservationArn,
    ReservationCost,
    UnusedUpfrontFee,
    UnusedRecurringFee,
    SavingsPlanCost,
    Commitment,
    UsedCommitment,
    CommitmentStatus,
}

/// Each column with its name in CUR 2.0 and its names in FOCUS, best first. The legacy names convert to CUR 2.0's.
const NAMES: [(Column, &str, &[&str]); Column::COUNT] = [
    (Column::Month, "bill_billing_period_start_date", &["BillingPeriodStart"]),
    (Column::Account, "line_item_usage_account_id", &["SubAccountId"]),
    (Column::Service, "line_item_product_code", &["x_ServiceCode", "ServiceName"]),
    (Column::Resource, "line_item_resource_id", &["ResourceId"]),
    (Column::LineType, "line_item_line_item_type", &["ChargeCategory"]),
    (Column::Currency, "line_item_currency_code", &["BillingCurrency"]),
    (Column::Cost, "line_item_unblended_cost", &["EffectiveCost"]),
    (Column::Operation, "line_item_operation", &["x_Operation"]),
    (Column::ReservationArn, "reservation_reservation_a_r_n", &[]),
    (Column::ReservationCost, "reservation_effective_cost", &[]),
    (Column::UnusedUpfrontFee, "reservation_unused_amortized_upfront_fee_for_billing_period", &[]),
    (Column::UnusedRecurringFee, "reservation_unused_recurring_fee", &[]),
    (Column::SavingsPlanCost, "savings_plan_savings_plan_effective_cost", &[]),
    (Column::Commitment, "savings_plan_total_commitment_to_date", &[]),
    (Column::UsedCommitment, "savings_plan_used_commitment", &[]),
    (Column::CommitmentStatus, "", &["CommitmentDiscountStatus"]),
];
const ALWAYS_NEEDED: usize = 7;

impl Column {
    pub const COUNT: usize = 16;

    pub fn is_a_cost(self) -> bool {
        use Column::*;
        matches!(
            self,
            Cost | ReservationCost
                | UnusedUpfrontFee
                | UnusedRecurringFee
                | SavingsPlanCost
                | Commitment
                | UsedCommitment
        )
    }
}

/// How a file names its columns. Files with different namings cannot be parts of one export.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Naming {
    /// As in `lineItem/ResourceId`.
    Legacy,
    /// As in `line_item_resource_id`.
    Underscores,
    Focus,
}

/// One line of a file. A column that the file lacks reads as empty.
pub trait Cells {
    fn text(&self, column: Column) -> &str;
    /// Returns `None` for an empty cell, and the cell's text as the error if it is not a number.
    fn number(&self, column: Column) -> Result<Option<f64>, String>;
}

/// Where one file has each column.
pub struct Layout {
    pub naming: Naming,
    pub positions: [Option<usize>; Column::COUNT],
}

/// The amortized cost of one line.
pub enum Charge {
    Usage(f64),
    /// Tax, a credit, a discount, a fee or an unused commitment.
    Other(f64),
}

pub fn parse_number(text: &str) -> Result<Option<f64>, String> {
    if text.is_empty() || text == "NULL" {
        return Ok(None);
    }
    text.trim().parse().map(Some).map_err(|_| text.into())
}

/// Converts a legacy name such as `lineItem/ResourceId` to `line_item_resource_id`.
fn with_underscores(name: &str) -> String {
    let mut converted = String::new();
    for c in name.trim().chars() {
        if !(c.is_ascii_lowercase() || c.is_ascii_digit() || converted.is_empty() || converted.ends_with('_')) {
            converted.push('_');
        }
        if c.is_ascii_alphanumeric() {
            converted.push(c.to_ascii_lowercase());
        }
    }
    converted
}

impl Layout {
    pub fn of(header: &[&str]) -> Result<Self, String> {
        let converted: Vec<String> = header.iter().map(|name| with_underscores(name)).collect();
        let is_a_cur_column = |name: &String| NAMES.iter().any(|(_, known, _)| !known.is_empty() && known == name);
        let naming = match converted.iter().position(is_a_cur_column) {
            Some(position) if header[position].contains('/') => Naming::Legacy,
            Some(_) => Naming::Underscores,
            None => Naming::Focus,
        };
        // Athena writes every column's name in lower case.
        let find_focus = |name: &&str| header.iter().position(|found| found.trim().eq_ignore_ascii_case(name));
        let positions = NAMES.map(|(_, name, in_focus)| match naming {
            Naming::Focus => in_focus.iter().find_map(find_focus),
            _ => converted.iter().position(|found| !name.is_empty() && found == name),
        });
        let layout = Self { naming, positions };
        match NAMES[..ALWAYS_NEEDED].iter().find(|(column, ..)| !layout.has(*column)) {
            None => Ok(layout),
            Some(_) if positions.iter().all(Option::is_none) => Err(
                "it has none of the columns of a Cost and Usage Report or a FOCUS export; name only the bill's files"
                    .into(),
            ),
            Some((Column::Resource, ..)) => {
                Err(format!("it has no column {}; {ADD_IDS}", layout.name(Column::Resource)))
            }
            Some((column, ..)) => {
                Err(format!("it has no column {}; add that column to the export", layout.name(*column)))
            }
        }
    }

    fn has(&self, column: Column) -> bool {
        self.positions[column as usize].is_some()
    }

    /// The columns that the file has, each with its position there.
    pub fn present(&self) -> impl Iterator<Item = (Column, usize)> {
        NAMES.iter().zip(self.positions).filter_map(|((column, ..), position)| Some((*column, position?)))
    }

    pub fn name(&self, column: Column) -> &'static str {
        let (_, name, in_focus) = NAMES[column as usize];
        in_focus.last().filter(|_| self.naming == Naming::Focus).map_or(name, |name| name)
    }

    /// The line's amortized cost, as AWS's own cost dashboards compute it.
    pub fn charge(&self, line: &impl Cells) -> Result<Charge, String> {
        // The split cost lines of pods and tasks repeat the cost of their instances.
        if matches!(line.text(Column::Operation), "EKSPod-EC2" | "ECSTask-EC2") {
            return Ok(Charge::Other(0.0));
        }
        let line_type = line.text(Column::LineType);
        let cost = |column| Ok::<_, String>(self.cost(line, column)?.unwrap_or(0.0));
        let is_unused = || line.text(Column::CommitmentStatus) == "Unused";
        Ok(match line_type {
            "" => return Err(format!("its {} is empty", self.name(Column::LineType))),
            "Usage" if !is_unused() => {
                let empty = || format!("its {} is empty", self.name(Column::Cost));
                Charge::Usage(self.cost(line, Column::Cost)?.ok_or_else(empty)?)
            }
            _ if self.naming == Naming::Focus => Charge::Other(cost(Column::Cost)?),
            "DiscountedUsage" => Charge::Usage(cost(Column::ReservationCost)?),
            "SavingsPlanCoveredUsage" => Charge::Usage(cost(Column::SavingsPlanCost)?),
            "RIFee" => Charge::Other(cost(Column::UnusedUpfrontFee)? + cost(Column::UnusedRecurringFee)?),
            "SavingsPlanRecurringFee" => Charge::Other(cost(Column::Commitment)? - cost(Column::UsedCommitment)?),
            // These fees are spread over the usage that they pay for.
            "SavingsPlanNegation" | "SavingsPlanUpfrontFee" => Charge::Other(0.0),
            "Refund" if line.text(Column::Service).ends_with("SavingsPlans") => Charge::Other(0.0),
            "Fee" if !line.text(Column::ReservationArn).is_empty() => Charge::Other(0.0),
            _ => Charge::Other(cost(Column::Cost)?),
        })
    }

    fn cost(&self, line: &impl Cells, column: Column) -> Result<Option<f64>, String> {
        let name = self.name(column);
        if !self.has(column) {
            let line_type = line.text(Column::LineType);
            return Err(format!("a {line_type} line needs the column {name}; add that column to the export"));
        }
        match line.number(column) {
            Ok(Some(number)) if !number.is_finite() => Err(format!("its {name} is {number}, which is not a cost")),
            number => number.map_err(|text| format!("its {name} is {}, not a number", crate::document::quoted(&text))),
        }
    }
}

pub const ADD_IDS: &str = "turn on \"Include resource IDs\" in the export's settings, and use a month that has them";
