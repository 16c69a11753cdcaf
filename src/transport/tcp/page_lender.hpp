#pragma once

#include "base/descriptor.hpp"
#include "transport/transport.hpp"

namespace farside::tcp {

// Hands pages to a socket by reference, through a pipe, which saves the sender's copy. They must not change
// until the peer has read them. Returns the bytes handed over: none if the system refuses or the pipe is
// busy.
std::size_t lend_pages(const descriptor& socket, byte_view data);

}  // namespace farside::tcp
