// The name that a TLS client asks for. Node's SNICallback adds a certificate to the default one rather than replacing
// it, so a default with an ECDSA key would win over a match with an RSA key.
import { once } from "node:events";
import type { Socket } from "node:net";

const recordHeaderLength = 5;
/** Past the headers of the record and the handshake, the version and the random bytes. */
const sessionIdOffset = 43;
const serverNameExtension = 0;

async function peek(socket: Socket, length: number): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = socket.read(length);
    if (bytes) {
      socket.unshift(bytes);
      return bytes;
    }
    if (socket.readableEnded) throw new Error("The client left before its handshake.");
    await Promise.race([once(socket, "readable"), once(socket, "end")]);
  }
}

/** Leaves the handshake on the socket. It rejects if that is no ClientHello, as RFC 8446 lays it out. */
export async function serverNameOf(socket: Socket): Promise<string | undefined> {
  const header = await peek(socket, recordHeaderLength);
  if (header[0] !== 0x16) throw new Error("The client does not speak TLS.");
  const hello = await peek(socket, recordHeaderLength + header.readUInt16BE(3));
  let at = sessionIdOffset;
  // The session's ID, the cipher suites and the compression methods each start with their length.
  for (const lengthBytes of [1, 2, 1]) at += lengthBytes + hello.readUIntBE(at, lengthBytes);
  for (at += 2; at < hello.length; at += 4 + hello.readUInt16BE(at + 2)) {
    if (hello.readUInt16BE(at) !== serverNameExtension) continue;
    return hello.toString("latin1", at + 9, at + 9 + hello.readUInt16BE(at + 7)).toLowerCase();
  }
  return undefined;
}
