// Dates, timestamps and time zones.  They count days and microseconds from 2000.
// Infinite ones, and those within some centuries of PostgreSQL's limits, are undecided.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

constexpr int64_t kSecond = 1000000;
constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;

constexpr int64_t kFirstDay = -2000000;
constexpr int64_t kLastDay = 10000000;

GPUEXT_SHARED inline bool is_usual_day(int64_t day) { return day > kFirstDay && day < kLastDay; }
GPUEXT_SHARED inline bool is_usual_time(int64_t time) { return time > kFirstDay * kDay && time < kLastDay * kDay; }

GPUEXT_SHARED inline Value time_value(int64_t time) {
    return is_usual_time(time) ? Value::of_integer(time) : Value::undecided();
}

// For a positive divisor.
GPUEXT_SHARED inline int64_t floor_modulo(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }
GPUEXT_SHARED inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

// Months count from January of the year 0, which is 1 BC.  A year that starts in March has its leap day last.
GPUEXT_SHARED inline int64_t first_day_of(int64_t month) {
    constexpr int64_t kMarchOfYearZero = -730425;
    const int64_t year = floor_divide(month - 2, 12);
    const int64_t leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400);
    return kMarchOfYearZero + 365 * year + leap_days + (153 * floor_modulo(month - 2, 12) + 2) / 5;
}

// 400 years have 146,097 days.  The mean month gives a guess that is right or one too early.
GPUEXT_SHARED inline int64_t month_of(int64_t day) {
    const int64_t guess = int64_t{2000} * 12 + floor_divide((day - 15) * 4800, 146097);
    return guess + (first_day_of(guess + 1) <= day);
}

GPUEXT_SHARED inline Value add_days(int64_t date, int64_t days) {
    return is_usual_day(date) && days > kFirstDay - date && days < kLastDay - date ? Value::of_integer(date + days)
                                                                                   : Value::undecided();
}

GPUEXT_SHARED inline Value midnight_of(int64_t date) {
    return is_usual_day(date) ? Value::of_integer(date * kDay) : Value::undecided();
}

GPUEXT_SHARED inline Value add_time(int64_t time, int64_t span) {
    return is_usual_time(time) && span > -kLastDay * kDay && span < kLastDay * kDay ? time_value(time + span)
                                                                                    : Value::undecided();
}

// A day that the new month lacks becomes its last.
GPUEXT_RARE Value add_months(int64_t time, int64_t months) {
    if (!is_usual_time(time) || months < INT32_MIN || months > INT32_MAX)
        return Value::undecided();
    const int64_t day = floor_divide(time, kDay);
    const int64_t month = month_of(day);
    const int64_t moved =
        min(first_day_of(month + months) + day - first_day_of(month), first_day_of(month + months + 1) - 1);
    return is_usual_day(moved) ? Value::of_integer(time + (moved - day) * kDay) : Value::undecided();
}

GPUEXT_SHARED inline Value bin_start(int64_t time, int64_t stride, int64_t origin) {
    if (!is_usual_time(time) || !is_usual_time(origin) || stride <= 0 || !is_usual_time(stride))
        return Value::undecided();
    return time_value(time - floor_modulo(time - origin, stride));
}

GPUEXT_RARE Value month_bin_start(int64_t time, int64_t months) {
    if (!is_usual_time(time) || months <= 0 || months > 12)
        return Value::undecided();
    const int64_t month = month_of(floor_divide(time, kDay));
    return time_value(first_day_of(month - floor_modulo(month, months)) * kDay);
}

// An ISO week is in the year of its Thursday.
GPUEXT_SHARED inline int64_t date_field(int64_t date, int64_t field) {
    const int64_t weekday = floor_modulo(date + 5, 7) + 1;
    const int64_t day = field == ENGINE_FIELD_ISO_WEEK || field == ENGINE_FIELD_ISO_YEAR ? date + 4 - weekday : date;
    const int64_t month = month_of(day);
    const int64_t year = floor_divide(month, 12);
    switch (field) {
    case ENGINE_FIELD_WEEKDAY:
        return weekday % 7;
    case ENGINE_FIELD_ISO_WEEKDAY:
        return weekday;
    case ENGINE_FIELD_DAY:
        return day - first_day_of(month) + 1;
    case ENGINE_FIELD_DAY_OF_YEAR:
        return day - first_day_of(12 * year) + 1;
    case ENGINE_FIELD_ISO_WEEK:
        return (day - first_day_of(12 * year)) / 7 + 1;
    case ENGINE_FIELD_MONTH:
        return month - 12 * year + 1;
    case ENGINE_FIELD_QUARTER:
        return (month - 12 * year) / 3 + 1;
    default:
        return year > 0 ? year : year - 1;
    }
}

GPUEXT_RARE Value field_of(int64_t time, int64_t field) {
    if (!is_usual_time(time))
        return Value::undecided();
    const int64_t date = floor_divide(time, kDay);
    const int64_t clock = time - date * kDay;
    switch (field) {
    case ENGINE_FIELD_DATE:
        return Value::of_integer(date);
    case ENGINE_FIELD_TIME:
        return Value::of_integer(clock);
    case ENGINE_FIELD_HOUR:
        return Value::of_integer(clock / kHour);
    case ENGINE_FIELD_MINUTE:
        return Value::of_integer(clock % kHour / kMinute);
    case ENGINE_FIELD_MICROSECONDS:
        return Value::of_integer(clock % kMinute);
    default:
        return Value::of_integer(date_field(date, field));
    }
}

// A zone's periods, as engine.h lays them out.
class Zone {
  public:
    GPUEXT_SHARED explicit Zone(const Value &table)
        : periods_(reinterpret_cast<const int64_t *>(table.bytes)), count_(table.size / sizeof(int64_t)) {}

    GPUEXT_SHARED int64_t start(uint32_t period) const { return periods_[period] >> ENGINE_OFFSET_BITS; }
    GPUEXT_SHARED int64_t offset(uint32_t period) const {
        return (periods_[period] & ((1 << ENGINE_OFFSET_BITS) - 1)) + ENGINE_OFFSET_UNKNOWN;
    }
    GPUEXT_SHARED bool has(uint32_t period) const { return period < count_; }
    GPUEXT_SHARED bool knows(uint32_t period) const { return has(period) && offset(period) != ENGINE_OFFSET_UNKNOWN; }

    GPUEXT_SHARED uint32_t period_at(int64_t second) const {
        return find_owner([this](uint32_t period) { return start(period); }, 0, count_, second) - 1;
    }

  private:
    const int64_t *periods_;
    uint32_t count_;
};

GPUEXT_RARE Value to_local(int64_t time, Zone zone) {
    const uint32_t period = zone.period_at(floor_divide(time, kSecond));
    return zone.knows(period) ? add_time(time, zone.offset(period) * kSecond) : Value::undecided();
}

// As in PostgreSQL, only the first change since a day before is looked at.  A time that it
// skips is read with the earlier offset, and one that it repeats with the later.
GPUEXT_RARE Value from_local(int64_t time, Zone zone) {
    const int64_t second = floor_divide(time, kSecond);
    uint32_t period = zone.period_at(second - kDay / kSecond);
    if (!zone.knows(period) || (zone.has(period + 1) && !zone.knows(period + 1)))
        return Value::undecided();
    if (zone.has(period + 1) && second - zone.offset(period + 1) >= zone.start(period + 1))
        ++period;
    return add_time(time, -zone.offset(period) * kSecond);
}

} // namespace GPUEXT_DEVICE
