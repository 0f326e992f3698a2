#pragma once

namespace lockstep {

// Counters by which reckon_company() tells the judge of a file figure about the other groups of its
// phase. Like every counter of other users, they are left out of the result.

// Another group sees one of this one's counters.
inline constexpr const char* kCompanyShares = "company_users_share";
// That group writes, at a cost in journals and flushes that only it knows.
inline constexpr const char* kCompanyWrites = "company_users_write";
// That group works on metadata, whose bytes nobody counts.
inline constexpr const char* kCompanyUncounted = "company_users_uncounted";
// A network test runs beside it.
inline constexpr const char* kCompanyOnTheLink = "company_users_link";

}  // namespace lockstep
