// SPY_PROVIDER may make the provider another one. With `send_only` it has nothing but messages, and with
// `unordered` it answers with no order for writes, whatever was asked. With `strict` it has every mode that
// Farside accepts, and ends the process if one is not honoured. With SPY_MONITOR it prints the
// memory monitor that libfabric is started with.
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "spy.hpp"

namespace {

constexpr const char* library = "libfabric.so.1";
constexpr int memory_modes =
    FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
// A strict key has the region's address in its low bits, so that an origin can turn addresses back into
// offsets.
constexpr std::uint64_t address_bits = (std::uint64_t{1} << 48) - 1;

const std::string_view pretence = std::getenv("SPY_PROVIDER") != nullptr ? std::getenv("SPY_PROVIDER") : "";
const bool is_strict = pretence == "strict";
spied found;

struct region {
    std::span<const char> memory;
    std::uint64_t key;
    void* descriptor;
    bool is_bound = false;
    bool is_enabled = false;
};
std::mutex regions_lock;
auto& regions = *new std::map<const fid*, region>;  // They are closed after static objects have ended.

void require(bool truth, const char* rule) {
    if (truth) return;
    std::fprintf(stderr, "fabric_spy: %s is not honoured\n", rule);
    std::abort();
}

// The provider's table of calls, and the copy that takes its place.
template <class Table>
struct patched {
    Table real;
    Table own;

    Table& replace(Table*& in_object) {
        own = real = *in_object;
        return *(in_object = &own);
    }
};
patched<fi_ops_fabric> fabric_calls;
patched<fi_ops_domain> domain_calls;
patched<fi_ops_mr> registering_calls;
patched<fi_ops> region_calls;
patched<fi_ops_msg> message_calls;
patched<fi_ops_rma> rma_calls;
patched<fi_ops_atomic> atomic_calls;

// Returns the descriptor that the real provider gets.
void* check_local(const void* start, std::size_t bytes, void* descriptor, std::uint64_t flags = 0) {
    if (!is_strict) return descriptor;
    if ((flags & FI_INJECT) != 0) return nullptr;
    const std::lock_guard guard{regions_lock};
    const auto known = regions.find(static_cast<fid*>(descriptor));
    require(known != regions.end() && known->second.is_enabled, "FI_MR_LOCAL");
    const std::span<const char> memory = known->second.memory;
    require(
        start >= memory.data() && static_cast<const char*>(start) + bytes <= memory.data() + memory.size(),
        "FI_MR_LOCAL");
    return nullptr;
}

void use_context(void* context) {
    if (is_strict) std::memset(context, 0x5a, sizeof(fi_context2));
}

std::uint64_t offset_of(std::uint64_t address, std::uint64_t key) {
    if (!is_strict) return address;
    require(key != FI_KEY_NOTAVAIL && address >= (key & address_bits), "FI_MR_VIRT_ADDR or FI_MR_PROV_KEY");
    return address - (key & address_bits);
}

ssize_t counted(ssize_t result, spied::count& kind, std::size_t pieces = 1) {
    if (result == 0) kind += static_cast<long>(pieces), ++found.doorbells;
    return result;
}

template <class Post>
ssize_t transfer(fi_msg_rma message, std::uint64_t flags, Post post) {
    std::vector<void*> descriptors(message.desc, message.desc + message.iov_count);
    std::vector<fi_rma_iov> there(message.rma_iov, message.rma_iov + message.rma_iov_count);
    for (std::size_t index = 0; index < there.size(); ++index) {
        descriptors[index] = check_local(message.msg_iov[index].iov_base, message.msg_iov[index].iov_len,
                                         descriptors[index], flags);
        there[index].addr = offset_of(there[index].addr, there[index].key);
        if (found.spoils_keys) there[index].key ^= 0x4000;
    }
    use_context(message.context);
    message.desc = descriptors.data();
    message.rma_iov = there.data();
    return post(&message);
}

template <class Post>
ssize_t atomically(fi_msg_atomic message, const fi_ioc& result, void* of_result, Post post) {
    check_local(result.addr, 8, of_result);
    void* descriptor = check_local(message.msg_iov->addr, 8, *message.desc);
    const fi_rma_ioc there{offset_of(message.rma_iov->addr, message.rma_iov->key), 1, message.rma_iov->key};
    use_context(message.context);
    message.desc = &descriptor;
    message.rma_iov = &there;
    return counted(post(&message, &descriptor), found.atomics);
}

void patch_messages(fid_ep& made) {
    fi_ops_msg& calls = message_calls.replace(made.msg);
    calls.recv = [](fid_ep* own, void* place, std::size_t bytes, void* descriptor, fi_addr_t from,
                    void* context) {
        use_context(context);
        return message_calls.real.recv(own, place, bytes, check_local(place, bytes, descriptor), from,
                                       context);
    };
    calls.sendmsg = [](fid_ep* own, const fi_msg* given, std::uint64_t flags) {
        fi_msg message = *given;
        void* descriptor =
            check_local(message.msg_iov->iov_base, message.msg_iov->iov_len, *message.desc, flags);
        use_context(message.context);
        message.desc = &descriptor;
        return counted(message_calls.real.sendmsg(own, &message, flags), found.sends);
    };
}

void patch_rma(fid_ep& made) {
    fi_ops_rma& calls = rma_calls.replace(made.rma);
    calls.readmsg = [](fid_ep* own, const fi_msg_rma* given, std::uint64_t flags) {
        const auto post = [&](const fi_msg_rma* message) {
            return rma_calls.real.readmsg(own, message, flags);
        };
        return counted(transfer(*given, flags, post), found.reads, given->rma_iov_count);
    };
    calls.writemsg = [](fid_ep* own, const fi_msg_rma* given, std::uint64_t flags) {
        const auto post = [&](const fi_msg_rma* message) {
            return rma_calls.real.writemsg(own, message, flags);
        };
        return counted(transfer(*given, flags, post),
                       (flags & FI_REMOTE_CQ_DATA) != 0 ? found.immediates : found.writes,
                       given->rma_iov_count);
    };
}

void patch_atomics(fid_ep& made) {
    fi_ops_atomic& calls = atomic_calls.replace(made.atomic);
    calls.readwritemsg = [](fid_ep* own, const fi_msg_atomic* given, fi_ioc* result, void** of_result,
                            std::size_t count, std::uint64_t flags) {
        return atomically(*given, *result, *of_result, [&](const fi_msg_atomic* message, void** descriptor) {
            return atomic_calls.real.readwritemsg(own, message, result, descriptor, count, flags);
        });
    };
    calls.compwritemsg = [](fid_ep* own, const fi_msg_atomic* given, const fi_ioc* expected,
                            void** of_expected, std::size_t /*one*/, fi_ioc* result, void** of_result,
                            std::size_t count, std::uint64_t flags) {
        check_local(expected->addr, 8, *of_expected);
        return atomically(*given, *result, *of_result, [&](const fi_msg_atomic* message, void** descriptor) {
            return atomic_calls.real.compwritemsg(own, message, expected, descriptor, 1, result, descriptor,
                                                  count, flags);
        });
    };
}

// The real provider is given its own modes, which for those that can be made strict are none.
fi_info* without_pretence(const fi_info* offer) {
    fi_info* real = original<decltype(fi_dupinfo)>(library, "fi_dupinfo")(offer);
    if (is_strict) real->domain_attr->mr_mode = 0, real->mode &= ~FI_CONTEXT2;
    return real;
}

template <class Use>
int with_real_offer(const fi_info* offer, Use use) {
    fi_info* real = without_pretence(offer);
    const int result = use(real);
    original<decltype(fi_freeinfo)>(library, "fi_freeinfo")(real);
    return result;
}

int open_endpoint(fid_domain* domain, fi_info* offer, fid_ep** made, void* context) {
    const int result = with_real_offer(
        offer, [&](fi_info* real) { return domain_calls.real.endpoint(domain, real, made, context); });
    if (result != 0) return result;
    found.has_immediates = (offer->caps & FI_RMA) != 0 && offer->domain_attr->cq_data_size >= 8;
    found.has_atomics = (offer->caps & FI_ATOMIC) != 0;
    patch_messages(**made);
    (offer->caps & FI_RMA) != 0 ? patch_rma(**made) : void((*made)->rma = nullptr);
    found.has_atomics ? patch_atomics(**made) : void((*made)->atomic = nullptr);
    return 0;
}

void patch_region(fid_mr& made) {
    fi_ops& calls = region_calls.replace(made.fid.ops);
    calls.close = [](fid* own) {
        const std::lock_guard guard{regions_lock};
        const region ended = regions.extract(own).mapped();
        reinterpret_cast<fid_mr*>(own)->key = ended.key;
        reinterpret_cast<fid_mr*>(own)->mem_desc = ended.descriptor;
        found.registered_bytes -= static_cast<long>(ended.memory.size());
        return region_calls.real.close(own);
    };
    if (!is_strict) return;
    made.key = FI_KEY_NOTAVAIL;
    made.mem_desc = &made.fid;
    calls.bind = [](fid* own, fid* to, std::uint64_t /*flags*/) {
        const std::lock_guard guard{regions_lock};
        return regions.at(own).is_bound = to->fclass == FI_CLASS_EP, 0;
    };
    calls.control = [](fid* own, int command, void* /*argument*/) {
        const std::lock_guard guard{regions_lock};
        region& known = regions.at(own);
        require(command == FI_ENABLE && known.is_bound, "FI_MR_ENDPOINT");
        reinterpret_cast<fid_mr*>(own)->key = known.key;
        return known.is_enabled = true, 0;
    };
}

int register_memory(fid* domain, const void* start, std::size_t bytes, std::uint64_t access,
                    std::uint64_t offset, std::uint64_t key, std::uint64_t flags, fid_mr** made,
                    void* context) {
    if (found.refuses_regions && (access & FI_REMOTE_READ) != 0) return -FI_EINVAL;
    static std::uint64_t keys_given = 0;
    const std::lock_guard guard{regions_lock};
    if (is_strict) key = (++keys_given % 0x7fff) << 48 | reinterpret_cast<std::uintptr_t>(start);
    const int result =
        registering_calls.real.reg(domain, start, bytes, access, offset, key, flags, made, context);
    if (result != 0) return result;
    regions[&(*made)->fid] = {{static_cast<const char*>(start), bytes}, (*made)->key, (*made)->mem_desc};
    found.registered_bytes += static_cast<long>(bytes);
    ++((access & FI_REMOTE_READ) != 0 ? found.relaxed_regions : found.registrations);
    patch_region(**made);
    return 0;
}

int open_domain(fid_fabric* fabric, fi_info* offer, fid_domain** made, void* context) {
    const int result = with_real_offer(
        offer, [&](fi_info* real) { return fabric_calls.real.domain(fabric, real, made, context); });
    if (result != 0) return result;
    domain_calls.replace((*made)->ops).endpoint = open_endpoint;
    registering_calls.replace((*made)->mr).reg = register_memory;
    return 0;
}

// Layered providers call the same entries for the one below them.
bool is_from_farside(void* caller) {
    Dl_info file{};
    return dladdr(caller, &file) != 0 && std::strstr(file.dli_fname, "libfarside_ofi") != nullptr;
}

}  // namespace

#pragma GCC visibility push(default)

spied* spy_findings() { return &found; }

int fi_getinfo(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
               const fi_info* hints, fi_info** info) {
    const bool is_watched = is_from_farside(__builtin_return_address(0));
    if (is_watched && pretence == "send_only" && (hints->caps & (FI_RMA | FI_ATOMIC)) != 0) {
        return -FI_ENODATA;
    }
    const int result =
        original<decltype(fi_getinfo)>(library, "fi_getinfo")(version, node, service, flags, hints, info);
    for (fi_info* each = result == 0 && is_watched && pretence == "unordered" ? *info : nullptr;
         each != nullptr; each = each->next) {
        each->tx_attr->msg_order = each->rx_attr->msg_order = FI_ORDER_SAS;
    }
    for (fi_info* each = result == 0 && is_watched && is_strict ? *info : nullptr; each != nullptr;
         each = each->next) {
        require(
            (hints->domain_attr->mr_mode & memory_modes) == memory_modes && (hints->mode & FI_CONTEXT2) != 0,
            "a mode");
        each->domain_attr->mr_mode = memory_modes;
        each->mode |= FI_CONTEXT2;
    }
    return result;
}

int fi_getparams(fi_param** params, int* count) {
    const char* monitor = std::getenv("FI_MR_CACHE_MONITOR");
    if (std::getenv("SPY_MONITOR") != nullptr) {
        std::fprintf(stderr, "fabric_spy: the monitor is %s\n", monitor != nullptr ? monitor : "the default");
    }
    return original<decltype(fi_getparams)>(library, "fi_getparams")(params, count);
}

int fi_fabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
    const int result = original<decltype(fi_fabric)>(library, "fi_fabric")(attr, fabric, context);
    if (result == 0 && is_from_farside(__builtin_return_address(0))) {
        fabric_calls.replace((*fabric)->ops).domain = open_domain;
    }
    return result;
}
