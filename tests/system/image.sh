#!/bin/bash
# Makes a Debian disk, with a kernel and an initrd to boot it, in FOLDER. Its packages are only unpacked: the first boot,
# with first=/configure, installs them on their own processor, so the host needs no binfmt handler.
# Usage: image.sh arm64|amd64 FOLDER
set -euo pipefail
arch=$1
folder=$2
root=$folder/root
initrd=$folder/initrd.d
rm -rf "$root" "$initrd"

packages="usr-is-merged,mawk,systemd-sysv,udev,dbus,kmod,python3,libstdc++6,mosquitto,mosquitto-clients"
mmdebstrap --quiet --variant=extract --architectures="$arch" --skip=essential/unlink --skip=cleanup/apt/cache \
    --setup-hook='for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d"; ln -s "usr/$d" "$1/$d"; done' \
    --include="?essential" --include="$packages,linux-image-$arch,tiny-initramfs,busybox-static" bookworm "$root"
rm "$root"/var/cache/apt/archives/{linux-image,tiny-initramfs}*.deb  # qemu is given the kernel
mv "$root"/boot/vmlinuz-* "$folder/kernel"
release=$(ls "$root/lib/modules")
depmod --basedir "$root" "$release"

mkdir -p "$initrd"/{dev,root,modules}
cp "$root/bin/busybox" "$initrd"
modules=$(modprobe --dirname "$root" --set-version "$release" --show-depends --all virtio_pci virtio_blk crc32c_generic ext4 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
{
    echo '#!/busybox sh'
    for module in $modules; do
        cp "$module" "$initrd/modules"
        echo "/busybox insmod /modules/$(basename "$module")"
    done
    echo '/busybox mount -t devtmpfs dev /dev'
    echo '/busybox mount -t ext4 /dev/vda /root'
    echo '/busybox mount --move /dev /root/dev'
    echo 'exec /busybox switch_root /root "${first:-/sbin/init}"'
} >"$initrd/init"
chmod +x "$initrd/init"
(cd "$initrd" && find . | cpio --quiet --create --format=newc) >"$folder/initrd"

cat >"$root/configure" <<'END'
#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive
mount -t proc proc /proc
ln -s mawk /usr/bin/awk
cd /var/cache/apt/archives
dpkg --install --force-depends --force-unsafe-io base-passwd_*.deb
dpkg --install --force-depends --force-unsafe-io ./*.deb
rm ./*.deb
sync
echo "Packages configured"
busybox poweroff -f
END
chmod +x "$root/configure"

# The tests' only way in: a program that they put on the second disk, along with whatever is to be installed.
echo '/dev/vdb /mnt ext4 ro' >"$root/etc/fstab"
mkdir -p "$root/etc/systemd/system/multi-user.target.wants"
printf '[Service]\nExecStart=/usr/bin/python3 /mnt/agent.py\nRestart=always\nRestartSec=1\n' >"$root/etc/systemd/system/agent.service"
ln -s ../agent.service "$root/etc/systemd/system/multi-user.target.wants"
echo gateway >"$root/etc/hostname"
echo '127.0.0.1 localhost gateway' >"$root/etc/hosts"

mke2fs -q -F -t ext4 -d "$root" "$folder/unpacked.img" 6G
rm -rf "$root" "$initrd"
