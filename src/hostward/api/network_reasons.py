"""The reasons of the conditions of NetworkDefinitions and Networks."""

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_LIST_LEASES = NextCommand("To see who has each address", "network leases {name}")
_CHANGE_RANGE = NextCommand("To change its range", "network define {name} --range START-END", for_administrator=True)
_EXPORT = NextCommand("To see the team's addresses", "network export {name}")


class NetworkDefinitionReason(Reason):
    """Why a NetworkDefinition can or cannot lease addresses, and the state of its DHCP host."""

    LENDING = healthy("Lending", "The network works, and has free addresses.")
    EXHAUSTED = needs_you(
        "Exhausted",
        "The network works, but no address is free.",
        _LIST_LEASES,
        _CHANGE_RANGE,
        state="full",
        conditions=("Ready=True",),
    )
    INVALID = needs_you("Invalid", "The spec is invalid, so no new address is leased.", _LIST_LEASES)
    OVERLAP = needs_you(
        "Overlap",
        "The range overlaps that of another definition at the same site, so no new address is leased.",
        _LIST_LEASES,
        _CHANGE_RANGE,
    )
    ADDRESS_IN_USE = needs_you(
        "AddressInUse", "A host has an address that the spec no longer allows it to have.", _LIST_LEASES
    )
    RECORD_UNREADABLE = needs_you(
        "RecordUnreadable", "The hub cannot read its record of the pools that are bound to this network.", _LIST_LEASES
    )
    DHCP_HOST_MISSING = needs_you(
        "DhcpHostMissing",
        "The DHCP host is not enrolled with Hostward's agent, is not trusted, or is paused.",
        _LIST_LEASES,
    )
    INTERFACE_TAKEN = needs_you(
        "InterfaceTaken", "That interface of the DHCP host already serves an older network.", _LIST_LEASES
    )
    DHCP_HOST_OFFLINE = needs_you("DhcpHostOffline", "The DHCP host is offline.", _LIST_LEASES)
    DHCP_STARTING = under_way(
        "DhcpStarting", "The DHCP host has yet to confirm the current settings.", _LIST_LEASES, state="starting"
    )
    DHCP_FAILED = needs_you("DhcpFailed", "The DHCP host reports an error.", _LIST_LEASES)
    DHCP_HOST_LENT = needs_you(
        "DhcpHostLent",
        "A team has the DHCP host in a pool, and so can change what other teams' hosts are told.",
        _LIST_LEASES,
    )
    PAUSED = under_way("Paused", "The definition is paused, so no new address is leased.", _LIST_LEASES, state="paused")
    DELETING = needs_you(
        "Deleting", "The definition was deleted, and waits for its pools and leases to go.", _LIST_LEASES
    )
    SERVING = healthy("Serving", "dnsmasq on the DHCP host answers requests.", conditions=("DhcpServing=True",))
    RELAYING = healthy(
        "Relaying", "dnsmasq on the DHCP host relays requests to a team's server.", conditions=("DhcpServing=True",)
    )
    FAILED = needs_you("Failed", "The DHCP host reports an error.", _LIST_LEASES, conditions=("DhcpServing=False",))
    OFF = healthy("Off", "The definition has no `spec.dhcp`.", conditions=("DhcpServing=False",))


class NetworkReason(Reason):
    """Why a Network's hosts do or do not have addresses. Of several reasons, Ready shows the most common."""

    BOUND = healthy("Bound", "Every host has its address.")
    WORKING = under_way("Working", "Addresses are being allocated or released.", state="binding")
    CONTENDED = under_way("Contended", "Another request took the address first. The hub tries again.", state="binding")
    DEFINITION_MISSING = needs_you("DefinitionMissing", "There is no such NetworkDefinition that this team may use.")
    NOT_ALLOWED = needs_you("NotAllowed", "The definition or the NetworkBroker does not list this team.")
    POOL_MISSING = needs_you("PoolMissing", "A pool in `spec.pools` does not exist.")
    BROKER_REFUSED = needs_you(
        "BrokerRefused",
        "There is no such binding, or the definition is paused, invalid or being deleted. The message says which.",
    )
    DUPLICATE = needs_you("Duplicate", "An older Network of the team names the same definition.")
    EXHAUSTED = needs_you(
        "Exhausted", "No address is free for some hosts, which the message names.", _EXPORT, state="full"
    )
    RESERVED_IN_USE = needs_you("ReservedInUse", "The address that is reserved for a host's MAC is in use.")
    NO_NIC = needs_you("NoNic", "None of a host's NICs matches the binding.")
    MAC_CONFLICT = needs_you(
        "MacConflict", "A host's MAC is also that of another host, which keeps its address, or of another NIC."
    )
    STILL_HELD = needs_you("StillHeld", "A host still has its address from another pool.")
    NOT_BOUND = needs_you("NotBound", "The broker does not have the pool as bound.")
    WAITING_FOR_DHCP_HOST = needs_you(
        "WaitingForDhcpHost",
        "The DHCP host has no address in the network yet. Nothing is leased until its own address is known.",
    )
    RELAY_REFUSED = needs_you("RelayRefused", "`spec.dhcpServerIp` cannot be used.")
    INVALID = needs_you(
        "Invalid", "The pool is bound, but the definition's spec is invalid, so no new address is leased."
    )
    OVERLAP = needs_you(
        "Overlap",
        "The pool is bound, but the definition's range overlaps that of another, so no new address is leased.",
    )
    DELETING = needs_you(
        "Deleting", "The pool is bound, but the definition is being deleted, so no new address is leased."
    )
    UNCONFIRMED = needs_you(
        "Unconfirmed", "The pool is bound, but a restore holds the definition, so no new address is leased."
    )
    BROKER_MISSING = needs_you("BrokerMissing", "There is no such NetworkBroker.")
    CREDENTIALS_MISSING = needs_you("CredentialsMissing", "The NetworkBroker's Secret has no token.")
    BROKER_UNREACHABLE = needs_you(
        "BrokerUnreachable",
        "The other hub cannot be reached. Hosts keep their addresses, and the hub tries again every 10 seconds.",
    )
    CERTIFICATE_REFUSED = needs_you(
        "CertificateRefused", "The other hub's certificate is not from the NetworkBroker's certificate authority."
    )
    CREDENTIALS_REFUSED = needs_you("CredentialsRefused", "The other hub rejects the token.")
    SIGNATURE_REFUSED = needs_you("SignatureRefused", "The other hub rejects this hub's signature.")
