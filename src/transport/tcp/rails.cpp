#include "transport/tcp/rails.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "base/machine.hpp"

namespace farside::tcp {
namespace {

bool has_name(const local_address& address, const std::string& name) {
    return strcasecmp(address.interface.c_str(), name.c_str()) == 0;
}

void check_names(const std::vector<local_address>& all, const std::vector<std::string>& wanted) {
    const std::vector<std::string> devices = wanted.empty() ? std::vector<std::string>{} : rdma_devices();
    for (const std::string& name : wanted) {
        if (std::any_of(all.begin(), all.end(), [&](const auto& each) { return has_name(each, name); }) ||
            std::ranges::any_of(devices, [&](const std::string& device) {
                return strcasecmp(device.c_str(), name.substr(0, name.find(':')).c_str()) == 0;
            })) {
            continue;
        }
        std::vector<std::string> valid = devices;
        for (const local_address& each : all) {
            if (std::count(valid.begin(), valid.end(), each.interface) == 0) valid.push_back(each.interface);
        }
        fail(errc::argument,
             "FARSIDE_RAILS names {}, and {} has no such RDMA device, or interface with an address. It has "
             "{}.",
             in_quotes(name), host_name(), listed(valid));
    }
}

// The address of this host in the door's subnet. Of several, the one whose interface has the fewest routes.
const local_address* in_subnet(std::span<const local_address> own, const door& to,
                               const std::vector<route>& taken) {
    const auto load_on = [&](const local_address& address) {
        return std::count_if(taken.begin(), taken.end(), [&](const route& each) {
            return each.from != nullptr && each.from->interface == address.interface &&
                   each.to.rail != to.rail;
        });
    };
    const local_address* best = nullptr;
    for (const local_address& each : own) {
        if (each.unused_because != nullptr || !each.ip.shares_prefix(to.ip, each.prefix_bits)) continue;
        if (best == nullptr || load_on(each) < load_on(*best)) best = &each;
    }
    return best;
}

}  // namespace

std::vector<local_address> addresses_of_host() {
    ifaddrs* first = nullptr;
    if (getifaddrs(&first) != 0) fail_system("list the network interfaces");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, freeifaddrs};
    std::vector<local_address> all;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        const auto ip = ip_address::of(each->ifa_addr);
        const auto mask = ip_address::of(each->ifa_netmask);
        if (!ip || !mask) continue;
        unsigned prefix_bits = ip->is_v4() ? 80 : 0;  // The zeroes of the IPv6 form.
        for (const std::uint8_t byte : mask->bytes) prefix_bits += static_cast<unsigned>(std::popcount(byte));
        const std::string name{each->ifa_name,
                               std::strcspn(each->ifa_name, ":")};  // Without an alias's label.
        all.push_back({*ip, prefix_bits, name, if_nametoindex(name.c_str()),
                       (each->ifa_flags & IFF_RUNNING) != 0, (each->ifa_flags & IFF_LOOPBACK) != 0});
    }
    return all;
}

std::vector<local_address> choose_rails(std::vector<local_address> all,
                                        const std::vector<std::string>& wanted) {
    check_names(all, wanted);
    for (local_address& each : all) {
        if (!each.is_up) each.unused_because = "it is down";
        if (!wanted.empty() && std::none_of(wanted.begin(), wanted.end(),
                                            [&](const auto& name) { return has_name(each, name); })) {
            each.unused_because = "FARSIDE_RAILS leaves it out";
        }
    }
    // Every port of every bridge has a link-local address, and they all seem to be in one subnet.
    for (local_address& each : all) {
        const auto is_better = [&](const local_address& other) {
            return other.unused_because == nullptr && !other.is_loopback && !other.ip.is_link_local() &&
                   (wanted.empty() || other.interface == each.interface);
        };
        if (each.unused_because == nullptr && each.ip.is_link_local() &&
            std::any_of(all.begin(), all.end(), is_better)) {
            each.unused_because = "it is link-local, and there are others";
        }
    }

    // Each interface has its first address listed before any has its second.
    std::map<std::string, int> listed_of;
    std::multimap<int, local_address> by_turn;
    for (local_address& each : all) {
        const int turn = each.unused_because == nullptr ? listed_of[each.interface]++ : 1 << 30;
        by_turn.emplace(turn, std::move(each));
    }
    all.clear();
    for (auto& [turn, each] : by_turn) {
        if (all.size() >= max_doors && each.unused_because == nullptr) {
            each.unused_because = "16 others come first";
        }
        all.push_back(std::move(each));
    }
    return all;
}

std::vector<route> pair_rails(std::span<const local_address> own, std::span<const door> theirs,
                              bool same_stack) {
    std::vector<route> routes;
    for (const door& to : theirs) {
        const auto same =
            std::find_if(own.begin(), own.end(), [&](const auto& each) { return each.ip == to.ip; });
        if (same_stack) {
            if (same == own.end() || same->unused_because != nullptr) continue;
            if (to.is_loopback) return {{to, &*same}};
            routes.push_back({to, &*same});
        } else if (to.is_loopback || same != own.end()) {
            continue;  // It would lead to this host, as a container bridge's address does.
        } else if (to.ip.is_link_local()) {
            for (const local_address& each : own) {
                if (each.unused_because == nullptr && each.ip.is_link_local()) routes.push_back({to, &each});
            }
        } else {
            routes.push_back({to, in_subnet(own, to, routes)});
        }
    }
    return routes;
}

std::uint64_t network_stack_id() {
    struct stat space {};
    stat("/proc/self/ns/net", &space);
    return machine_id() ^ space.st_ino;
}

}  // namespace farside::tcp
