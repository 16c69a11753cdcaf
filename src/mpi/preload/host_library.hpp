#pragma once

namespace farside::mpi {

// The first definition of a symbol after this library's own, in any loaded library.
void* find_in_host(const char* name);

// Where calls to one of this library's symbols should go. Null if nobody defines it.
// `served_as` is the name by which an ABI's library knows the call.
void* destination_of(const char* symbol, const char* served_as);

}  // namespace farside::mpi
