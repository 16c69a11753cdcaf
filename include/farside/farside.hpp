// Farside: one-sided communication between processes.
//
// Errors   Every failure is thrown as a farside::error. A deadline that passes is no failure: the call
// returns
//          false or nothing, and may be repeated.
// Threads  Any thread may make any call, on the same object too. The exceptions are moving or destroying an
//          object, a chain, and a group's collective calls: those take one thread at a time.
#pragma once

#include <farside/chain.hpp>
#include <farside/error.hpp>
#include <farside/group.hpp>
#include <farside/region.hpp>
#include <farside/remote_region.hpp>
