//! Allows calls only at some times.

use jiff::Timestamp;
use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;

use super::{Context, Decision, Failure, ToolPolicy};
use crate::Error;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const SECONDS_A_DAY: i32 = 24 * 3600;

/// Blocks calls outside some hours. It goes by the clock on the wall, so it moves with daylight saving time.
///
/// ```
/// let nights = sayso::policies::TimeWindow::new("22:00-06:00", "Europe/Berlin")?.on("mon-fri")?;
/// # Ok::<(), sayso::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct TimeWindow {
    /// In seconds of the day.
    start: i32,
    end: i32,
    days: [bool; 7],
    zone: TimeZone,
    words: String,
}

impl TimeWindow {
    /// Every day from the first time until just before the second, in a zone such as `America/Chicago` or `UTC`.
    pub fn new(hours: &str, zone: &str) -> Result<Self, Error> {
        let times = hours.split_once(['-', '–']).and_then(|(start, end)| second_of_day(start).zip(second_of_day(end)));
        let (start, end) = times.filter(|(start, end)| start != end && *start < SECONDS_A_DAY).ok_or_else(|| {
            Error::Setting(format!("`{hours}` is not two different times of day, such as \"09:00-17:00\""))
        })?;
        let unknown = |_| Error::Setting(format!("`{zone}` is not a time zone, such as \"Europe/Berlin\" or \"UTC\""));
        Ok(Self {
            start,
            end,
            days: [true; 7],
            zone: TimeZone::get(zone).map_err(unknown)?,
            words: format!("{hours} {zone}"),
        })
    }

    /// Only on some days, such as `mon-fri` or `sat, sun`. Hours past midnight belong to the day on which they began.
    pub fn on(mut self, days: &str) -> Result<Self, Error> {
        let number = |name: &str| {
            let name = name.trim().to_lowercase();
            DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name))
        };
        self.days = [false; 7];
        for item in days.split(',') {
            let (first, last) = item.split_once(['-', '–']).unwrap_or((item, item));
            let unknown =
                || Error::Setting(format!("`{}` is not a day or a run of days, such as \"mon-fri\"", item.trim()));
            let (first, last) = number(first).zip(number(last)).ok_or_else(unknown)?;
            for (day, is_open) in self.days.iter_mut().enumerate() {
                *is_open |= (day + 7 - first) % 7 <= (last + 7 - first) % 7;
            }
        }
        Ok(Self { words: format!("{}, {days}", self.words), ..self })
    }
}

fn second_of_day(text: &str) -> Option<i32> {
    if text.trim() == "24:00" { Some(SECONDS_A_DAY) } else { Time::strptime("%H:%M", text.trim()).ok().map(seconds) }
}

fn seconds(time: Time) -> i32 {
    (i32::from(time.hour()) * 60 + i32::from(time.minute())) * 60 + i32::from(time.second())
}

impl ToolPolicy for TimeWindow {
    fn evaluate(&self, context: &Context) -> Result<Decision, Failure> {
        let local = self.zone.to_datetime(Timestamp::try_from(context.now())?);
        let (now, today) = (seconds(local.time()), local.weekday());
        let opens_on = |day: Weekday| self.days.get(day.to_monday_zero_offset() as usize) == Some(&true);
        let is_open = if self.start < self.end {
            (self.start..self.end).contains(&now) && opens_on(today)
        } else {
            (now >= self.start && opens_on(today)) || (now < self.end && opens_on(today.previous()))
        };
        Ok(if is_open {
            Decision::allow()
        } else {
            Decision::block(format!("it is outside the hours of {}", self.words))
        })
    }
}
