# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash disable=SC2034
# The Debian packages that the other scripts need, and how they get them.

BUILD_PACKAGES=(build-essential meson ninja-build pkgconf python3 libdpdk-dev dpdk-dev libpcap-dev
	libjansson-dev libhwloc-dev libelf-dev libdw-dev libcmocka-dev
	zlib1g-dev libzstd-dev liblzma-dev libbz2-dev liblz4-dev)
TEST_PACKAGES=(python3-pytest python3-pytest-xdist dpdk binutils iproute2 tshark zstd perl
	xz-utils bzip2 lz4 nfdump pmacct libjemalloc2 clang)
LINT_PACKAGES=(git clang-format clang-tidy shellcheck python3-flake8 mypy doxygen)

# The daemons that a package would start on every address, now and at each boot.
declare -gA DAEMONS=([nfdump]=nfdump [pmacct]='nfacctd pmacctd sfacctd uacctd')

is_installed() {
	dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Needs root, or sudo, only when something is missing.
install_packages() {
	local package daemon missing=() daemons=() as_root=()

	if ! command -v dpkg-query >/dev/null; then
		echo "This is not Debian: make sure that the equivalents of these are installed: $*" >&2
		return
	fi
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	if ((EUID != 0)); then
		as_root=(sudo)
		if ! command -v sudo >/dev/null; then
			echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
			return 1
		fi
	fi
	echo "Installing ${missing[*]}"
	"${as_root[@]}" apt-get update -qq
	for package in "${missing[@]}"; do
		for daemon in ${DAEMONS[$package]:-}; do
			daemons+=("$daemon")
			"${as_root[@]}" mkdir -p /etc/systemd/system
			"${as_root[@]}" ln -sf /dev/null "/etc/systemd/system/$daemon.service"
		done
	done
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
	[[ ! -d /run/systemd/system ]] || return 0
	# The masks above do not reach other init systems.
	for daemon in "${daemons[@]}"; do
		"${as_root[@]}" sh -c "update-rc.d $daemon disable; invoke-rc.d $daemon stop" &>/dev/null || true
	done
}

# Usage: unpack_packages FOLDER PACKAGE...
# Downloads the packages and unpacks them into a new folder. It installs nothing, and needs no root.
unpack_packages() (
	target=$1
	mkdir -p "$(dirname "$target")"
	work=$(mktemp -d "$target.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	cd "$work" || exit
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${@:2}"
	for package in *.deb; do
		dpkg-deb --extract "$package" root
	done
	mv root "$target"
)
